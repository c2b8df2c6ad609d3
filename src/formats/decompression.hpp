#pragma once

#include <string>

#include "formats/input_buffer.hpp"

namespace jobfit {

// Whether `prefix` has the magic number of gzip, zstd, xz or bzip2.
bool is_compressed(std::string_view prefix);

// Decompresses a stream whose first bytes, `prefix`, were already read from `rest`.
ByteSource make_decompressing_source(std::string prefix, ByteSource rest);

}  // namespace jobfit
