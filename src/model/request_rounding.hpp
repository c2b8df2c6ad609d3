#pragma once

// Converts a memory size to a request.

#include <bit>

#include "base/bytes.hpp"

namespace jobfit {

// Runs of one job vary, and a cgroup also charges page tables and the job's shell.
constexpr Bytes add_headroom(Bytes size) { return size + std::max(size * 0.1, kMiB * 16); }

// The headroom that a request keeps when it is trimmed to fit a node.
inline constexpr double kMinHeadroomFactor = 1.03;

// The demand of a killed job is unknown. Doubling finds it in few attempts; above 16 GiB the factor
// is 1.5, because each step costs more.
constexpr Bytes compute_retry_request(Bytes killed_at) {
  return killed_at * (killed_at <= kGiB * 16 ? 2.0 : 1.5);
}

// Rounds up by at most about 6%, to a size that a person would write: 576M, 1280M, 13G.
constexpr Bytes round_request(Bytes size) {
  const auto magnitude = std::bit_floor(static_cast<std::uint64_t>(std::max(size, kMiB).count()));
  const Bytes step(static_cast<std::int64_t>(magnitude / 16));
  return round_up(size, std::max(size > kGiB * 8 ? kGiB : kMiB * 8, step));
}

}  // namespace jobfit
