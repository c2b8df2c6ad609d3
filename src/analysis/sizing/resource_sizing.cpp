#include "analysis/sizing/resource_sizing.hpp"

#include <cmath>

#include "analysis/usage/resource_usage.hpp"
#include "base/text.hpp"

namespace jobfit {
namespace {

constexpr std::int64_t kMaxMarginSampleCount = 30;
constexpr double kTimeoutFactor = 2;

// A run that was killed this close to a limit was killed by it.
constexpr double kTimeoutTolerance = 0.95;

Seconds round_time_limit(Seconds time) {
  using namespace std::chrono_literals;
  const Seconds step = time > 4h ? 60min : (time > 1h ? 15min : 5min);
  // The tolerance absorbs the rounding of a training example's float.
  return std::max<Seconds>(step * std::ceil(time / step - 1e-3), 10min);
}

std::string describe_runs(std::int64_t run_count) {
  return run_count == 1 ? "Its run" : "Its runs";
}

double get_busy_cores(const ResourceDemand& demand) {
  return std::max(demand.peak_cores, demand.mean_cores).value_or(0);
}

bool is_limit_too_short(const ResourceDemand& demand, std::optional<Seconds> limit) {
  if (!limit) return demand.timed_out_at.has_value();
  return demand.timed_out_at >= *limit * kTimeoutTolerance ||
         demand.completed_time > *limit + Seconds(1);
}

std::string find_core_blocker(const ResourceSizingInput& input) {
  const JobAttempt& job = input.job;
  if (job.nodes > 1) return "it runs on several nodes";
  // Whole cores with two threads each give a job at most twice its request.
  if (job.cores.request && job.cores.allocation > *job.cores.request * 2)
    return "it is allocated more cores than it asks for";
  return input.core_blocker;
}

void add_core_reason(ResourceIssue issue, std::string text, std::string_view blocker,
                     ResourceChanges& changes) {
  if (!blocker.empty()) text += fmt(" No core count is suggested, since {}.", blocker);
  changes.reasons.push_back({issue, std::move(text)});
}

void raise_cores(const ResourceSizingInput& input, int current, ResourceChanges& changes) {
  const double busy_cores = get_busy_cores(input.demand);
  const int required = compute_required_cores(busy_cores, {});
  if (required <= current) return;
  std::string blocker = find_core_blocker(input);
  const auto max_cores = input.nodes.filter_by_queue(input.job.queue).get_max_cores();
  if (blocker.empty() && max_cores && required > *max_cores)
    blocker = fmt("no node has more than {}", format_count(*max_cores, "core"));
  if (blocker.empty()) changes.cores = required;
  add_core_reason(ResourceIssue::cpu_overuse,
                  fmt("{} kept up to {:.1f} cores busy, but it asks for {}. Alternatively, start "
                      "fewer threads.",
                      describe_runs(input.demand.core_overuse_count), busy_cores, current),
                  blocker, changes);
}

void lower_cores(const ResourceSizingInput& input, int current, ResourceChanges& changes) {
  const ResourceDemand& demand = input.demand;
  const int dedicated = input.job.cores.get_reserved().value_or(current);
  const int required = compute_required_cores(demand.peak_cores, demand.mean_cores);
  if (demand.core_sample_count == 0 || required >= current ||
      !has_idle_cores(get_busy_cores(demand), dedicated)) {
    return;
  }
  const auto limit = input.job.wall_time.limit;
  std::string blocker = find_core_blocker(input);
  if (blocker.empty() && input.min_cores >= current) blocker = input.min_cores_reason;
  // The CPU time of a run that timed out may be incomplete, and it needs all its speed.
  if (blocker.empty() && is_limit_too_short(demand, limit))
    blocker = "it already reaches its time limit";
  int count = std::max(required, input.min_cores);
  const auto may_time_out = [&](int cores) {
    const double slowdown = estimate_slowdown(demand, current, cores);
    return slowdown > 1 && limit && demand.run_time > *limit / slowdown;
  };
  const int smallest_count = count;
  while (blocker.empty() && may_time_out(count)) ++count;
  if (blocker.empty() && count >= current) blocker = "it might then exceed its time limit";

  std::string text =
      fmt("{} kept at most {:.1f} of {} cores busy{}.", describe_runs(demand.core_sample_count),
          get_busy_cores(demand), dedicated, demand.mean_cores ? " on average" : "");
  if (blocker.empty()) {
    changes.cores = count;
    if (count > smallest_count) {
      text += " With even fewer cores it might exceed its time limit.";
    } else if (count > required) {
      text += fmt(" It needs {}, since {}.", count, input.min_cores_reason);
    }
  }
  add_core_reason(ResourceIssue::idle_cores, std::move(text), blocker, changes);
}

void raise_time_limit(const ResourceDemand& demand, ResourceChanges& changes) {
  changes.time_limit = compute_sufficient_time(demand).value_or(
      round_time_limit(demand.run_time.value() * kTimeoutFactor));
  const std::string text =
      demand.timed_out_at >= demand.completed_time
          ? fmt("{} timed out at {}; how much more time it needs is unknown.",
                format_count(demand.timeout_count, "run"), format_duration(*demand.timed_out_at))
          : fmt("One of its runs took {}.", format_duration(*demand.completed_time));
  changes.reasons.push_back(
      {ResourceIssue::timeout,
       text + " If its queue does not allow that limit, use checkpoints or another queue."});
}

void lower_time_limit(const ResourceDemand& demand, Seconds limit, double slowdown,
                      ResourceChanges& changes) {
  const auto sufficient = compute_sufficient_time(demand, slowdown);
  if (!sufficient || demand.completed_count < kMinTimeSampleCount || *sufficient >= limit ||
      !is_time_limit_unused(demand.run_time.value(), limit)) {
    return;
  }
  // Run times have a heavy tail, and the owner's limit is evidence of it. On a real site's trace,
  // `sufficient` alone killed three times as many jobs as this geometric mean.
  const Seconds lowered = round_time_limit(Seconds(std::sqrt(sufficient->count() * limit.count())));
  if (lowered >= limit) return;
  changes.time_limit = lowered;
  changes.reasons.push_back(
      {ResourceIssue::unused_time, fmt("Its longest run took {}, and its time limit is {}.",
                                       format_duration(*demand.run_time), format_duration(limit))});
}

}  // namespace

// A timeout loses the whole job, but a longer limit only delays backfilling. The longest of few
// runs is likelier to be exceeded, so the margin falls from 2.5 for three runs towards 1.5.
std::optional<Seconds> compute_sufficient_time(const ResourceDemand& demand, double slowdown) {
  if (!demand.run_time) return std::nullopt;
  const Seconds after_timeout = demand.timed_out_at.value_or(Seconds()) * kTimeoutFactor;
  if (demand.completed_count < kMinTimeSampleCount) {
    if (!demand.timed_out_at) return std::nullopt;
    return round_time_limit(*demand.run_time * kTimeoutFactor * slowdown);
  }
  const double margin =
      1.5 + 3 / static_cast<double>(std::min(demand.completed_count, kMaxMarginSampleCount));
  const bool is_longest_timeout = demand.timed_out_at >= demand.run_time;
  return round_time_limit(
      (is_longest_timeout ? after_timeout : std::max(after_timeout, *demand.run_time * margin)) *
      slowdown);
}

ResourceChanges recommend_resource_changes(const ResourceSizingInput& input) {
  const JobAttempt& job = input.job;
  const ResourceDemand& demand = input.demand;
  ResourceChanges changes;
  const int cores = job.cores.request.value_or(job.cores.allocation.value_or(0));
  if (cores > 0 && demand.core_overuse_count > 0) {
    raise_cores(input, cores, changes);
  } else if (cores > 0) {
    lower_cores(input, cores, changes);
  }

  const auto limit = job.wall_time.limit;
  if (!input.is_time_limit_fixed && is_limit_too_short(demand, limit)) {
    raise_time_limit(demand, changes);
  } else if (!input.is_time_limit_fixed && limit) {
    lower_time_limit(demand, *limit,
                     estimate_slowdown(demand, cores, changes.cores.value_or(cores)), changes);
  }
  if (demand.hung_count > 0) {
    changes.reasons.push_back(
        {ResourceIssue::hung,
         fmt("{} used almost no CPU time before the time limit, and probably hung.",
             format_count(demand.hung_count, "run"))});
  }
  return changes;
}

std::string describe_changes(const ResourceChanges& changes) {
  std::vector<std::string> requests;
  if (changes.cores) requests.push_back(format_count(*changes.cores, "core"));
  if (changes.time_limit)
    requests.push_back("a time limit of " + format_duration(*changes.time_limit));
  std::vector<std::string> sentences;
  if (!requests.empty()) sentences.push_back(fmt("Ask for {}.", join(requests, " and ")));
  // The reason for the requested change comes first.
  std::vector reasons = changes.reasons;
  if (changes.time_limit && !changes.cores)
    std::ranges::stable_partition(reasons, [](const ResourceReason& reason) {
      return reason.issue == ResourceIssue::timeout || reason.issue == ResourceIssue::unused_time;
    });
  for (const ResourceReason& reason : reasons) sentences.push_back(reason.text);
  return join(sentences, " ");
}

}  // namespace jobfit
