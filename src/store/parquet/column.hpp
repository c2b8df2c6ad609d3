#pragma once

// The part of Parquet that the store uses: flat, optional columns of 64-bit integers or text, one
// page for each column of a row group, and zstd with checksums.
//
// DuckDB and Trino read these files. jobfit writes them itself, and finds single jobs in them,
// because DuckDB's writer alone takes longer than all of an ingest does, cannot carry a row group
// over unchanged, and needs 30 ms to start. Arrow's library would double the size of the package.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace jobfit::parquet {

enum class Type { number, text };

// Dictionary encoding suits a column with few distinct values.
enum class Encoding { direct, dictionary };

struct ColumnSpec {
  std::string name;
  Type type{};
  Encoding encoding{};

  bool operator==(const ColumnSpec&) const = default;
};

using Schema = std::vector<ColumnSpec>;

struct Range {
  std::int64_t min = 0;
  std::int64_t max = 0;
};

// The footer's metadata for one column of one row group.
struct Chunk {
  std::int64_t offset = 0;
  std::int64_t size = 0;
  std::int64_t uncompressed_size = 0;
  std::int64_t dictionary_size = 0;  // The dictionary comes first, where there is one.
  std::int64_t null_count = 0;
  std::optional<Range> range;  // Absent for text, and if every value is null.
};

struct RowGroup {
  std::int64_t row_count = 0;
  std::vector<Chunk> chunks;
};

// Codes and field numbers are those of parquet.thrift in Apache's parquet-format.
namespace code {
inline constexpr std::string_view kMagic = "PAR1";
inline constexpr int kInt64 = 2, kByteArray = 6;
inline constexpr int kPlain = 0, kRunLength = 3, kDeltas = 5, kDictionary = 8;
inline constexpr int kDataPage = 0, kDictionaryPage = 2;
inline constexpr int kOptional = 1, kUtf8 = 0, kZstd = 6;
}  // namespace code

}  // namespace jobfit::parquet
