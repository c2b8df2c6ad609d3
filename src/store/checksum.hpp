#pragma once

#include <cstdint>
#include <string_view>

namespace jobfit {

// Part of the store's format. Each step is a bijection of the state, so a change within any one
// 8-byte word changes the result. Pass an earlier result as `seed` to chain buffers.
inline std::uint64_t compute_checksum(std::string_view bytes, std::uint64_t seed = 0) {
  std::uint64_t state = seed + bytes.size() + 1;
  while (!bytes.empty()) {
    std::uint64_t word = 0;
    bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(&word), sizeof word));
    state = (state ^ word) * 0x9e3779b97f4a7c15;
    state ^= state >> 32;
  }
  return state;
}

}  // namespace jobfit
