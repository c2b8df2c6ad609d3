#pragma once

#include <vector>

#include "analysis/guard/victim_selection.hpp"

namespace jobfit {

// One user's usage of a host. `total.reserved` and `total.cores` are sums over the user's jobs.
struct UserHostUsage {
  JobHostUsage total;
  int job_count = 0;
};

// An element of `usages` is a job or, if its `id` is empty, a user's processes outside any job.
std::vector<UserHostUsage> aggregate_usage_by_user(const std::vector<JobHostUsage>& usages);

// Whether `usage` is more than half a core above its dedicated cores.
bool exceeds_cores(const JobHostUsage& usage);

// Whether a host uses more than 90% of its `total` memory.
bool is_memory_nearly_full(Bytes total, Bytes available);

// Orders by excess memory, then excess cores, then memory usage.
bool has_greater_overuse(const JobHostUsage& a, const JobHostUsage& b);

}  // namespace jobfit
