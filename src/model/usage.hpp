#pragma once

// Selects the usage of each resource from the counters of a job. No other code chooses between a
// measured and a reported value.

#include "model/job_attempt.hpp"

namespace jobfit {

// The peak of this attempt, however it ended. A complete measurement wins. Otherwise the larger
// value does, unless the measurement shows that the scheduler's count is inflated.
std::optional<Observation<Bytes>> select_peak(const JobAttempt& job);

inline std::optional<Bytes> select_peak_bytes(const JobAttempt& job) {
  return select_peak(job).transform([](const Observation<Bytes>& peak) { return peak.value; });
}

std::optional<Observation<Seconds>> select_wall_time(const JobAttempt& job);

// CPU time divided by wall time.
std::optional<Observation<double>> select_busy_cores(const JobAttempt& job);

// Whether the peak is the scheduler's value for address space, which is not resident memory.
bool is_peak_address_space(const JobAttempt& job);

// Usage as a fraction of the allocation.
std::optional<double> compute_memory_efficiency(const JobAttempt& job);
std::optional<double> compute_cpu_efficiency(const JobAttempt& job);

}  // namespace jobfit
