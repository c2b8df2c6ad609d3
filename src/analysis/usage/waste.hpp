#pragma once

#include "analysis/verdict/classification.hpp"

namespace jobfit {

// Memory that was reserved without benefit, in GiB-hours.
struct Waste {
  double unused = 0;  // The allocation above the peak, if the attempt was not killed for memory.
  double failed = 0;  // The whole allocation of an attempt that was killed for memory.
};

constexpr double compute_gib_hours(Bytes size, Seconds duration) {
  return size / kGiB * (duration / std::chrono::hours(1));
}

constexpr Waste compute_waste(Bytes allocation, Bytes peak, Seconds elapsed, bool is_killed) {
  if (is_killed) return {.failed = compute_gib_hours(allocation, elapsed)};
  return {.unused = compute_gib_hours(clamp_to_zero(allocation - peak), elapsed)};
}

// Absent if the allocation, run time or peak is unknown, or if the peak is only a lower bound.
std::optional<Waste> compute_waste(const JobRecord& record, Verdict verdict);

}  // namespace jobfit
