#include "store/parquet/footer.hpp"

#include <algorithm>
#include <ranges>

#include "store/checksum.hpp"
#include "store/parquet/thrift.hpp"
#include "store/parquet/wire.hpp"

namespace jobfit::parquet {
namespace {

using T = Thrift;

// The format that Java's Parquet reader parses.
constexpr std::string_view kCreator = "jobfit version 1.0.0 (build 0)";
constexpr std::int64_t kMaxRowCount = 1 << 20;

int get_physical_type(Type type) { return type == Type::number ? code::kInt64 : code::kByteArray; }

Thrift make_schema_element(const ColumnSpec& column) {
  Thrift element = T::structure(0, {T::i32(1, get_physical_type(column.type)),
                                    T::i32(3, code::kOptional), T::binary(4, column.name)});
  if (column.type == Type::text) element.items.push_back(T::i32(6, code::kUtf8));
  return element;
}

Thrift make_statistics(const Chunk& chunk) {
  const auto encode_bound = [](int id, std::int64_t value) {
    Thrift field = T::binary(id, "");
    append_fixed(field.bytes, value);
    return field;
  };
  if (!chunk.range) return T::structure(12, {T::i64(3, chunk.null_count)});
  return T::structure(12, {T::i64(3, chunk.null_count), encode_bound(5, chunk.range->max),
                           encode_bound(6, chunk.range->min)});
}

Thrift make_column_chunk(const ColumnSpec& column, const Chunk& chunk, std::int64_t row_count) {
  std::vector encodings{T::i32(0, code::kRunLength), T::i32(0, code::kPlain)};
  if (chunk.dictionary_size > 0) {
    encodings.push_back(T::i32(0, code::kDictionary));
  } else if (column.type == Type::number) {
    encodings.back().number = code::kDeltas;
  }
  Thrift metadata =
      T::structure(3, {T::i32(1, get_physical_type(column.type)), T::list(2, std::move(encodings)),
                       T::list(3, {T::binary(0, column.name)}), T::i32(4, code::kZstd),
                       T::i64(5, row_count), T::i64(6, chunk.uncompressed_size),
                       T::i64(7, chunk.size), T::i64(9, chunk.offset + chunk.dictionary_size)});
  if (chunk.dictionary_size > 0) metadata.items.push_back(T::i64(11, chunk.offset));
  metadata.items.push_back(make_statistics(chunk));
  return T::structure(0, {T::i64(2, 0), std::move(metadata)});
}

Thrift make_row_group(const Schema& schema, const RowGroup& group) {
  std::vector<Thrift> chunks;
  std::int64_t uncompressed_size = 0;
  for (const auto& [column, chunk] : std::views::zip(schema, group.chunks)) {
    chunks.push_back(make_column_chunk(column, chunk, group.row_count));
    uncompressed_size += chunk.uncompressed_size;
  }
  return T::structure(
      0, {T::list(1, std::move(chunks)), T::i64(2, uncompressed_size), T::i64(3, group.row_count)});
}

Chunk decode_chunk(const Thrift& metadata) {
  const auto decode_bound = [&](int id) {
    std::string_view bytes = metadata[12][id].bytes;
    return consume_fixed<std::int64_t>(bytes);
  };
  const Thrift& first_page = metadata.find_field(11) != nullptr ? metadata[11] : metadata[9];
  Chunk chunk{.offset = first_page.number,
              .size = metadata[7].number,
              .uncompressed_size = metadata[6].number,
              .dictionary_size = metadata[9].number - first_page.number,
              .null_count = metadata[12][3].number};
  if (metadata[12].find_field(5) != nullptr) chunk.range = {decode_bound(6), decode_bound(5)};
  return chunk;
}

}  // namespace

std::string encode_footer(const Footer& footer) {
  std::vector elements{
      T::structure(0, {T::binary(4, "schema"), T::i32(5, std::ssize(footer.schema))})};
  for (const ColumnSpec& column : footer.schema) elements.push_back(make_schema_element(column));
  std::vector<Thrift> groups;
  std::int64_t row_count = 0;
  for (const RowGroup& group : footer.groups) {
    groups.push_back(make_row_group(footer.schema, group));
    row_count += group.row_count;
  }
  // Readers ignore statistics unless each column declares TypeDefinedOrder.
  std::vector orders(footer.schema.size(), T::structure(0, {T::structure(1, {})}));
  std::string bytes;
  encode_thrift(bytes, T::structure(0, {T::i32(1, 1), T::list(2, std::move(elements)),
                                        T::i64(3, row_count), T::list(4, std::move(groups)),
                                        T::binary(6, kCreator), T::list(7, std::move(orders))}));
  return bytes;
}

std::string encode_checksum_record(std::string_view encoded_footer) {
  std::string record(kChecksumTag);
  append_fixed(record, compute_checksum(encoded_footer));
  return record;
}

Footer decode_footer(std::string_view bytes) {
  const Thrift file = decode_thrift(bytes);
  Footer footer;
  for (const Thrift& element : file[2].items | std::views::drop(1)) {
    const Type type = element[1].number == code::kInt64 ? Type::number : Type::text;
    footer.schema.push_back({element[4].bytes, type});
  }
  for (const Thrift& row_group : file[4].items) {
    RowGroup& group = footer.groups.emplace_back(row_group[3].number);
    for (const Thrift& chunk : row_group[1].items) group.chunks.push_back(decode_chunk(chunk[3]));
    if (group.row_count < 1 || group.row_count > kMaxRowCount ||
        group.chunks.size() != footer.schema.size()) {
      throw DecodeError("invalid row or column count in a row group");
    }
    for (const auto& [column, chunk] : std::views::zip(footer.schema, row_group[1].items)) {
      const std::vector<Thrift>& path = chunk[3][3].items;
      if (path.size() != 1 || path.front().bytes != column.name)
        throw DecodeError("a column's name differs from the schema's");
    }
  }
  return footer;
}

}  // namespace jobfit::parquet
