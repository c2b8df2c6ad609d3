#pragma once

// Variable-length integers, which Thrift and Parquet's own encodings share.

#include <array>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace jobfit::parquet {

// Thrown by the decoders. Reader converts it to a Result.
struct DecodeError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline constexpr size_t kMaxVarintSize = 10;

// Returns the position after the last byte written.
inline char* write_varint(char* cursor, std::uint64_t value) {
  for (; value >= 0x80; value >>= 7) *cursor++ = static_cast<char>(value | 0x80);
  *cursor = static_cast<char>(value);
  return cursor + 1;
}

inline std::uint64_t encode_zigzag(std::int64_t value) {
  return (static_cast<std::uint64_t>(value) << 1) ^ (value >> 63);
}

inline void append_varint(std::string& out, std::uint64_t value) {
  std::array<char, kMaxVarintSize> bytes;
  out.append(bytes.data(), write_varint(bytes.data(), value));
}

inline void append_zigzag(std::string& out, std::int64_t value) {
  append_varint(out, encode_zigzag(value));
}

[[noreturn, gnu::noinline]] inline void throw_decode_error(const char* reason) {
  throw DecodeError(reason);
}

inline std::string_view consume_bytes(std::string_view& in, size_t count) {
  if (count > in.size()) throw_decode_error("unexpected end of data");
  const std::string_view bytes(in.begin(), in.begin() + count);
  in.remove_prefix(count);
  return bytes;
}

inline std::uint8_t consume_byte(std::string_view& in) { return consume_bytes(in, 1).front(); }

inline std::uint64_t consume_varint(std::string_view& in) {
  std::uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const std::uint64_t byte = consume_byte(in);
    value |= (byte & 0x7f) << shift;
    if (byte < 0x80) return value;
  }
  throw_decode_error("a varint exceeds 64 bits");
}

inline std::int64_t consume_zigzag(std::string_view& in) {
  const std::uint64_t value = consume_varint(in);
  return static_cast<std::int64_t>((value >> 1) ^ (0 - (value & 1)));
}

// Parquet is little-endian, like every machine that jobfit runs on.
template <class Number>
void append_fixed(std::string& out, Number value) {
  out.append(reinterpret_cast<const char*>(&value), sizeof value);
}

template <class Number>
Number consume_fixed(std::string_view& in) {
  Number value;
  consume_bytes(in, sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

}  // namespace jobfit::parquet
