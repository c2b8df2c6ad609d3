#pragma once

#include <cstdint>
#include <optional>

#include "base/time.hpp"

namespace jobfit {

// What one or more attempts with the same core count show about the cores and the time that the
// next one needs. For several attempts, a count is their sum and any other field their maximum.
struct ResourceDemand {
  std::int64_t completed_count = 0;
  std::int64_t core_sample_count = 0;  // Attempts whose CPU time is complete and representative.
  std::int64_t core_overuse_count = 0;
  std::int64_t timeout_count = 0;  // Without those that hung.
  std::int64_t hung_count = 0;

  // Busy cores. An attempt has the first if its timeline was measured, and otherwise the second.
  std::optional<double> peak_cores;
  std::optional<double> mean_cores;

  std::optional<Seconds> run_time;        // However the attempt ended.
  std::optional<Seconds> completed_time;  // Of an attempt that completed.
  std::optional<Seconds> timed_out_at;    // The run time of a timeout that was not a hang.
};

}  // namespace jobfit
