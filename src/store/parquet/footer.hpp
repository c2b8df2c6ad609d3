#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "store/parquet/column.hpp"

namespace jobfit::parquet {

// The metadata at the end of a file.
struct Footer {
  Schema schema;
  std::vector<RowGroup> groups;
};

std::string encode_footer(const Footer& footer);

// A tag and the checksum of `encoded_footer`. It precedes the footer, where Parquet readers ignore
// it. Files of store format 1 have none.
inline constexpr std::string_view kChecksumTag = "JOBFITCK";
inline constexpr size_t kChecksumRecordSize = kChecksumTag.size() + sizeof(std::uint64_t);
std::string encode_checksum_record(std::string_view encoded_footer);

// Throws DecodeError. ColumnSpec::encoding is not restored.
Footer decode_footer(std::string_view bytes);

}  // namespace jobfit::parquet
