#include "store/parquet/thrift.hpp"

#include <algorithm>
#include <utility>

#include "store/parquet/wire.hpp"

namespace jobfit::parquet {
namespace {

using Type = Thrift::Type;

constexpr size_t kLongListSize = 15;  // From this size on, the size follows the header byte.
constexpr int kMaxDepth = 16;

char pack_nibbles(size_t high, Type low) {
  return static_cast<char>(high << 4 | std::to_underlying(low));
}

Thrift decode_value(std::string_view& in, int id, Type type, int depth) {
  if (depth > kMaxDepth) throw DecodeError("the metadata is nested too deeply");
  Thrift value{id, type};
  switch (type) {
    case Type::i32:
    case Type::i64:
      value.number = consume_zigzag(in);
      return value;
    case Type::binary:
      value.bytes = consume_bytes(in, consume_varint(in));
      return value;
    case Type::list: {
      const unsigned header = consume_byte(in);
      for (size_t remaining = header >> 4 == kLongListSize ? consume_varint(in) : header >> 4;
           remaining > 0; --remaining) {
        value.items.push_back(decode_value(in, 0, static_cast<Type>(header & 15), depth + 1));
      }
      return value;
    }
    case Type::structure:
      value.items.reserve(4);
      for (int field_id = 0, header = consume_byte(in); header != 0; header = consume_byte(in)) {
        field_id += header >> 4;
        value.items.push_back(
            decode_value(in, field_id, static_cast<Type>(header & 15), depth + 1));
      }
      return value;
  }
  throw DecodeError("unsupported Thrift type in the metadata");
}

}  // namespace

const Thrift* Thrift::find_field(int field_id) const {
  const auto found = std::ranges::find(items, field_id, &Thrift::id);
  return found == items.end() ? nullptr : &*found;
}

const Thrift& Thrift::operator[](int field_id) const {
  if (const Thrift* found = find_field(field_id)) return *found;
  throw DecodeError("a required metadata field is missing");
}

void encode_thrift(std::string& out, const Thrift& value) {
  switch (value.type) {
    case Type::i32:
    case Type::i64:
      append_zigzag(out, value.number);
      break;
    case Type::binary:
      append_varint(out, value.bytes.size());
      out += value.bytes;
      break;
    case Type::list:
      out += pack_nibbles(std::min(value.items.size(), kLongListSize),
                          value.items.empty() ? Type::structure : value.items.front().type);
      if (value.items.size() >= kLongListSize) append_varint(out, value.items.size());
      for (const Thrift& element : value.items) encode_thrift(out, element);
      break;
    case Type::structure: {
      int previous_id = 0;  // The long form, for ID deltas above 15, is never needed.
      for (const Thrift& field : value.items) {
        out += pack_nibbles(field.id - std::exchange(previous_id, field.id), field.type);
        encode_thrift(out, field);
      }
      out += '\0';
    }
  }
}

Thrift decode_thrift(std::string_view& in) { return decode_value(in, 0, Type::structure, 0); }

}  // namespace jobfit::parquet
