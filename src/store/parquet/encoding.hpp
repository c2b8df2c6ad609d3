#pragma once

// Parquet's two integer encodings. Each `decode_` function consumes a prefix of `in` and fills all
// of `values`, or throws DecodeError.

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace jobfit::parquet {

// The RLE/bit-packing hybrid, for values of `width` bits.
void encode_run(std::string& out, std::int64_t value, size_t count, int width);
void encode_hybrid(std::string& out, std::span<const std::int64_t> values, int width);
void decode_hybrid(std::string_view& in, std::span<std::int64_t> values, int width);

// DELTA_BINARY_PACKED.
void encode_deltas(std::string& out, std::span<const std::int64_t> values);
void decode_deltas(std::string_view& in, std::span<std::int64_t> values);

}  // namespace jobfit::parquet
