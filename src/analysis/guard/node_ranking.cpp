#include "analysis/guard/node_ranking.hpp"

#include <algorithm>
#include <cmath>

namespace jobfit {

std::vector<UserHostUsage> aggregate_usage_by_user(const std::vector<JobHostUsage>& usages) {
  std::map<std::string, UserHostUsage> by_name;
  for (const JobHostUsage& usage : usages) {
    auto& [total, job_count] = by_name[usage.user];
    total.user = usage.user;
    total.required += usage.required;
    total.cores_used += usage.cores_used;
    if (usage.reserved) {
      if (usage.kept_limit || total.kept_limit)
        total.kept_limit = total.get_entitlement().value_or(Bytes()) + *usage.get_entitlement();
      total.reserved = total.reserved.value_or(Bytes()) + *usage.reserved;
    }
    if (usage.cores) total.cores = total.cores.value_or(0) + *usage.cores;
    if (!usage.id.empty()) ++job_count;
  }
  std::vector<UserHostUsage> users(std::from_range, by_name | std::views::values);
  std::ranges::stable_sort(users, has_greater_overuse, &UserHostUsage::total);
  return users;
}

bool exceeds_cores(const JobHostUsage& usage) {
  return usage.cores && usage.cores_used > *usage.cores + 0.5;
}

bool is_memory_nearly_full(Bytes total, Bytes available) { return available < total / 10; }

bool has_greater_overuse(const JobHostUsage& a, const JobHostUsage& b) {
  const auto make_sort_key = [](const JobHostUsage& usage) {
    const double excess_cores = usage.cores ? std::round(usage.cores_used - *usage.cores) : 0;
    return std::tuple(usage.get_overrun(), std::max(excess_cores, 0.0), usage.required);
  };
  return make_sort_key(a) > make_sort_key(b);
}

}  // namespace jobfit
