#pragma once

// What an agent reports about its node at one time.

#include "analysis/guard/victim_selection.hpp"
#include "model/measurement.hpp"

namespace jobfit {

inline constexpr Seconds kNodeStatusInterval{30};

// One job on one host.
struct JobStatus {
  JobHostUsage usage;
  JobContext context;
  Instant start;
  std::optional<Seconds> idle_time;   // See find_running_idle_time.
  std::optional<int> idle_gpu_count;  // For guard.gpu_idle_seconds.
};

struct NodeStatus {
  std::string host;
  Instant time;
  Bytes memory;
  Bytes available;
  double load = 0;
  int cores = 0;  // Physical.
  std::vector<JobStatus> jobs;
};

}  // namespace jobfit
