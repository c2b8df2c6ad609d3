#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace jobfit::parquet {

// A value in Thrift's compact protocol, in which Parquet writes its headers and its footer.
struct Thrift {
  enum class Type { i32 = 5, i64 = 6, binary = 8, list = 9, structure = 12 };

  int id = 0;  // The field ID within a structure.
  Type type = Type::structure;
  std::int64_t number = 0;
  std::string bytes;
  std::vector<Thrift> items;  // A list's elements, or a structure's fields in order of id.

  static Thrift i32(int id, std::int64_t value) { return {id, Type::i32, value}; }
  static Thrift i64(int id, std::int64_t value) { return {id, Type::i64, value}; }
  static Thrift binary(int id, std::string_view text) {
    return {id, Type::binary, 0, std::string(text)};
  }
  static Thrift list(int id, std::vector<Thrift> elements) {
    return {id, Type::list, 0, {}, std::move(elements)};
  }
  static Thrift structure(int id, std::vector<Thrift> fields) {
    return {id, Type::structure, 0, {}, std::move(fields)};
  }

  const Thrift* find_field(int field_id) const;
  const Thrift& operator[](int field_id) const;  // Throws DecodeError if it is absent.
};

void encode_thrift(std::string& out, const Thrift& value);

// Consumes one structure from `in`. Throws DecodeError.
Thrift decode_thrift(std::string_view& in);

}  // namespace jobfit::parquet
