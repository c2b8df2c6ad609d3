#pragma once

#include <array>
#include <bit>
#include <cstdint>

namespace jobfit::predict {

// For a LogValue or JobFeatures. Unlike ==, treats two unknown values (NaN) as equal.
template <class Value>
bool is_bitwise_equal(const Value& a, const Value& b) {
  using Words = std::array<std::uint32_t, sizeof(Value) / sizeof(std::uint32_t)>;
  return std::bit_cast<Words>(a) == std::bit_cast<Words>(b);
}

}  // namespace jobfit::predict
