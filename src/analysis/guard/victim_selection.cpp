#include "analysis/guard/victim_selection.hpp"

#include <algorithm>

namespace jobfit {
namespace {

constexpr std::array kOomScoreAdjustments{1000, 850, 700, 550, 400};

// Decides whether terminating the jobs that exceed their reservations would end the shortage, and
// whether a given job's excess is a significant part of that shortage.
class ShortageAttribution {
 public:
  ShortageAttribution(const HostSnapshot& host, const MemoryPolicy& policy)
      : min_available_(policy.get_min_available(host.memory.total)) {
    Bytes total_excess;
    for (const JobHostUsage& job : host.jobs) total_excess += job.get_excess();
    const Bytes deficit = std::max(min_available_ - host.memory.available, min_available_ / 2);
    is_caused_by_overuse_ =
        host.jobs.size() > 1 && total_excess >= deficit && total_excess >= host.non_job_growth / 2;
  }

  // The elements of an array whose reservation is too low may fill a host with small excesses.
  bool is_responsible(const JobHostUsage& job) const {
    return is_caused_by_overuse_ &&
           job.get_excess() > (job.kept_limit ? Bytes() : min_available_ / 8);
  }

 private:
  Bytes min_available_;
  bool is_caused_by_overuse_;
};

std::optional<size_t> find_max_excess(const HostSnapshot& host, const auto& is_eligible) {
  std::optional<size_t> victim_index;
  for (size_t i = 0; i < host.jobs.size(); ++i) {
    if (is_eligible(host.jobs[i]) &&
        (!victim_index || host.jobs[i].get_excess() > host.jobs[*victim_index].get_excess()))
      victim_index = i;
  }
  return victim_index;
}

std::string describe_usage(const JobHostUsage& job) {
  return job.kept_limit ? fmt("It was using {} with {} requested", job.required, *job.kept_limit)
                        : fmt("It was using {} with {} reserved", job.required, *job.reserved);
}

Victim make_shortage_victim(const HostSnapshot& host, size_t index, const MemoryPolicy& policy) {
  const JobHostUsage& job = host.jobs[index];
  const std::string shortage =
      fmt("The host had {} left of {}.", host.memory.available, host.memory.total);
  if (policy.is_within_kept_limit(job)) {
    return {index, GuardCause::lowered_reservation,
            fmt("{} {}", shortage, describe_lowered_reservation(job))};
  }
  return {
      index, GuardCause::shortage,
      fmt("{} {}, the furthest over of {} jobs.", shortage, describe_usage(job), host.jobs.size())};
}

}  // namespace

MemoryPolicy MemoryPolicy::from_config(const Config& config) {
  MemoryPolicy policy{config.get<Bytes>("guard.floor"), config.get<double>("guard.limit_percent")};
  if (const auto grace_period = config.get<double>("guard.grace_seconds"))
    policy.grace_period = Seconds(*grace_period);
  return policy;
}

Bytes MemoryPolicy::get_min_available(Bytes total) const {
  return min_available.value_or(std::clamp(total / 20, kMiB * 64, kGiB * 4));
}

bool MemoryPolicy::exceeds_limit(const JobHostUsage& job) const {
  return (limit_percent || job.is_limit_held) && job.reserved &&
         job.get_overrun() > *job.get_entitlement() * (limit_percent.value_or(0) / 100);
}

bool MemoryPolicy::is_within_kept_limit(const JobHostUsage& job) const {
  return job.reserved && job.kept_limit &&
         job.get_overrun() <= *job.kept_limit * (limit_percent.value_or(0) / 100);
}

std::string describe_lowered_reservation(const JobHostUsage& job) {
  return fmt("It was using {} of the {} that it asked for, but jobfit had reserved only {} for it.",
             job.required, *job.kept_limit, *job.reserved);
}

PressureLevel classify_pressure(const MemoryAvailability& memory, const MemoryPolicy& policy) {
  const Bytes min_available = policy.get_min_available(memory.total);
  const Bytes decline = clamp_to_zero(memory.decline_per_second);
  // A fast decline may be about to stop, so it raises the threshold by at most `min_available`.
  if (memory.available < min_available + std::min(decline / 4, min_available)) {
    return memory.available < min_available / 2 + decline / 8 ? PressureLevel::critical
                                                              : PressureLevel::shortage;
  }
  return memory.available < min_available * 2 + decline * 3 ? PressureLevel::elevated
                                                            : PressureLevel::normal;
}

std::optional<Victim> select_memory_victim(const HostSnapshot& host, const MemoryPolicy& policy) {
  if (classify_pressure(host.memory, policy) >= PressureLevel::shortage) {
    const ShortageAttribution attribution(host, policy);
    if (const auto victim_index =
            find_max_excess(host, [&](auto& job) { return attribution.is_responsible(job); })) {
      return make_shortage_victim(host, *victim_index, policy);
    }
  }
  const auto victim_index = find_max_excess(host, [&](const JobHostUsage& job) {
    return job.is_reservation_current && policy.exceeds_limit(job);
  });
  if (!victim_index) return std::nullopt;
  const std::string allowance =
      policy.limit_percent > 0 ? fmt("{:g}% more", *policy.limit_percent) : "no more";
  return Victim{
      *victim_index, GuardCause::limit,
      fmt("{}, and this site allows {}.", describe_usage(host.jobs[*victim_index]), allowance)};
}

// The kernel adds a thousandth of the host's memory to a process's size for each point.
std::vector<int> compute_oom_score_adjustments(const HostSnapshot& host,
                                               const MemoryPolicy& policy) {
  const ShortageAttribution attribution(host, policy);
  std::vector<int> adjustments;
  for (const JobHostUsage& job : host.jobs) {
    const auto get_adjustment = [&] {
      const auto rank = std::ranges::count_if(host.jobs, [&](const JobHostUsage& other) {
        return other.get_excess() > job.get_excess();
      });
      return kOomScoreAdjustments[std::min<size_t>(rank, kOomScoreAdjustments.size() - 1)];
    };
    adjustments.push_back(attribution.is_responsible(job) ? get_adjustment() : 0);
  }
  return adjustments;
}

}  // namespace jobfit
