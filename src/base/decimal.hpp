#pragma once

// Fast number parsing for large logs. GCC returns an optional through memory, which causes a
// store-forwarding stall, so these functions return a negative sentinel on failure.

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

#include "base/text.hpp"

namespace jobfit {

inline constexpr int kNoNumber = -1;

// The slow path of consume_decimal.
[[gnu::noinline]] inline double consume_long_decimal(std::string_view& text) {
  double value = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || (!is_digit(text.front()) && text.front() != '.')) return kNoNumber;
  text = {rest, text.end()};
  return value;
}

// Consumes the unsigned number at the start of `text`: "12", "0.5", "1e9". Short numbers are parsed
// several times faster than by from_chars.
[[gnu::always_inline]] inline double consume_decimal(std::string_view& text) {
  constexpr size_t kMaxExactDigits = 18;
  std::int64_t digits = 0;
  std::int64_t scale = 1;
  const char* cursor = text.begin();
  const char* const limit = cursor + std::min(text.size(), kMaxExactDigits);
  for (; cursor < limit && is_digit(*cursor); ++cursor) digits = digits * 10 + (*cursor - '0');
  const bool has_digits = cursor > text.begin();
  if (cursor < limit && *cursor == '.') {
    for (++cursor; cursor < limit && is_digit(*cursor); ++cursor, scale *= 10)
      digits = digits * 10 + (*cursor - '0');
  }
  if (!has_digits || (cursor < text.end() && (cursor == limit || to_lower_char(*cursor) == 'e'))) {
    return consume_long_decimal(text);
  }
  text = {cursor, text.end()};
  return scale == 1 ? static_cast<double>(digits)
                    : static_cast<double>(digits) / static_cast<double>(scale);
}

// Parses the first eight characters of `text`, such as "12:34:56", as one 64-bit word.
[[gnu::always_inline]] inline std::array<int, 3> parse_digit_pairs(std::string_view text,
                                                                   char separator) {
  static_assert(std::endian::native == std::endian::little);
  constexpr std::uint64_t kZeros = 0x3030'0030'3000'3030;
  constexpr std::uint64_t kSeparatorBytes = 0x0000'0100'0001'0000;
  constexpr std::uint64_t kOverflowBias = 0x7676'7f76'767f'7676;  // Sets bit 7 of an invalid byte.
  std::uint64_t word = ~std::uint64_t{0};
  if (text.size() >= sizeof word) std::memcpy(&word, text.data(), sizeof word);
  word ^= kZeros | kSeparatorBytes * separator;
  if (((word | (word + kOverflowBias)) & 0x8080'8080'8080'8080) != 0) return {kNoNumber};
  word = word * 10 + (word >> 8);
  const auto get_byte = [&](int index) { return static_cast<int>(word >> (8 * index) & 0xff); };
  return {get_byte(0), get_byte(3), get_byte(6)};
}

}  // namespace jobfit
