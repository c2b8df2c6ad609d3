#pragma once

#include "base/enum_names.hpp"
#include "base/file.hpp"

namespace jobfit {

struct DecompressedSize {
  enum class Basis {
    plain,     // The file is not compressed as a whole.
    counted,   // The whole file was decompressed.
    recorded,  // The file format records the size.
    sampled,   // Extrapolated from a prefix of the file.
  };
  Bytes stored_size;
  Bytes size;
  Basis basis{};
  // Set if the format compresses or encodes its data internally: `size` is then a lower bound.
  std::string_view container_format;
};
constexpr auto get_enum_names(DecompressedSize::Basis) {
  return std::array{"plain", "counted", "recorded", "sampled"};
}

// Detects gzip, BGZF, zstd, xz, bzip2 and zip by content. Decompresses only a prefix of `file`.
Result<DecompressedSize> estimate_decompressed_size(const Path& file);

}  // namespace jobfit
