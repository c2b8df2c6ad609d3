#include "analysis/usage/resource_usage.hpp"

#include <cmath>

#include "analysis/usage/gpu_idleness.hpp"
#include "analysis/usage/idle_time.hpp"
#include "analysis/usage/timeline_analysis.hpp"
#include "base/string_scanning.hpp"
#include "model/attempt_matching.hpp"

namespace jobfit {
namespace {

constexpr double kMaxBusyCores = 1e6;

// A trace, a hook's note and the agent may give no state at all.
bool is_completed(const JobAttempt& job, Verdict verdict) {
  return verdict == Verdict::completed ||
         (verdict == Verdict::unknown && !job.state && has_ended(job));
}

double round_peak(double busy_cores) { return std::max(std::round(busy_cores * 10), 1.0) / 10; }

void merge_demands(ResourceDemand& total, const ResourceDemand& other, auto merge_counts) {
  using D = ResourceDemand;
  for (const auto count : {&D::completed_count, &D::core_sample_count, &D::core_overuse_count,
                           &D::timeout_count, &D::hung_count}) {
    total.*count = merge_counts(total.*count, other.*count);
  }
  for (const auto cores : {&D::peak_cores, &D::mean_cores})
    update_maximum(total.*cores, other.*cores);
  for (const auto time : {&D::run_time, &D::completed_time, &D::timed_out_at})
    update_maximum(total.*time, other.*time);
}

}  // namespace

std::optional<CoreUsage> select_core_usage(const TerminationContext& context, Verdict verdict) {
  const JobAttempt& job = context.job();
  const Evidence& evidence = context.record.evidence;
  const Measurement* measurement = context.measurement;
  const bool is_measured = measurement != nullptr && measurement->coverage != Coverage::partial;
  CoreUsage usage{.dedicated = job.cores.get_reserved().value_or(0),
                  .requested = job.cores.request,
                  .elapsed = is_measured ? measurement->elapsed : job.elapsed.value_or(Seconds())};
  if (evidence.task_cores_used && evidence.task_cores_dedicated > 0) {
    usage.dedicated =
        job.cores.get_reserved().value_or(static_cast<int>(*evidence.task_cores_dedicated));
    usage.average = *evidence.task_cores_used / *evidence.task_cores_dedicated * usage.dedicated;
    usage.peak = round_peak(usage.average);
    usage.is_lower_bound = usage.elapsed < Seconds(600);
    return usage;
  }
  const auto cpu_time = is_measured ? measurement->cpu_time : job.cpu_time;
  if (usage.dedicated < 1 || !cpu_time ||
      usage.elapsed < (is_measured ? Seconds(1) : kMinCpuSampleTime))
    return std::nullopt;
  usage.average = *cpu_time / usage.elapsed;
  // A killed job's CPU time may be incomplete, and an early crash is not representative.
  if (is_measured) {
    usage.peak = round_peak(
        std::max(compute_peak_busy_cores(measurement->timeline).value_or(0), usage.average));
    usage.is_lower_bound = !is_completed(job, verdict) && verdict != Verdict::time_limit;
  } else {
    // Without a scheduler's record, the CPU time is that of the partial measurement.
    usage.is_lower_bound = !is_completed(job, verdict) || usage.elapsed < Seconds(60) ||
                           (measurement != nullptr && *cpu_time <= measurement->cpu_time);
  }
  return usage;
}

// A mean hides parallel phases, so it gets 25% of headroom.
int compute_required_cores(std::optional<double> peak, std::optional<double> mean) {
  const double count =
      std::max(std::floor(peak.value_or(0) + 0.801), std::ceil(mean.value_or(0) * 1.25 - 0.3));
  return static_cast<int>(std::clamp(count, 1.0, kMaxBusyCores));
}

std::optional<ResourceIssue> classify_core_usage(const CoreUsage& usage) {
  const double busy_cores = usage.peak.value_or(usage.average);
  if (busy_cores > usage.dedicated * 1.1 + 0.2) return ResourceIssue::cpu_overuse;
  if (usage.is_lower_bound || !has_idle_cores(busy_cores, usage.dedicated)) return std::nullopt;
  const int required = compute_required_cores(usage.peak, usage.peak ? 0 : usage.average);
  if (required >= usage.requested.value_or(usage.dedicated)) return std::nullopt;
  return ResourceIssue::idle_cores;
}

ResourceUsage assess_resources(const TerminationContext& context, Verdict verdict) {
  const JobAttempt& job = context.job();
  ResourceUsage usage{.is_completed = is_completed(job, verdict)};
  if (job.state == State::pending) return usage;
  if (verdict == Verdict::time_limit) {
    usage.issues.insert(ResourceIssue::timeout);
    if (find_final_idle_period(context)) usage.issues.insert(ResourceIssue::hung);
  }
  if (usage.is_completed && job.elapsed && job.wall_time.limit &&
      is_time_limit_unused(*job.elapsed, *job.wall_time.limit)) {
    usage.issues.insert(ResourceIssue::unused_time);
  }
  if (has_idle_gpus(job)) usage.issues.insert(ResourceIssue::idle_gpus);
  auto cores = select_core_usage(context, verdict);
  if (!cores) return usage;
  // A job that hung may never have reached its parallel phase.
  cores->is_lower_bound |= usage.issues.contains(ResourceIssue::hung);
  if (const auto issue = classify_core_usage(*cores)) usage.issues.insert(*issue);
  usage.is_core_sample = !cores->is_lower_bound;
  usage.peak_cores = cores->peak;
  return usage;
}

ResourceDemand make_resource_demand(const JobAttempt& job, const ResourceUsage& usage) {
  const bool is_hung = usage.issues.contains(ResourceIssue::hung);
  const bool is_timeout = usage.issues.contains(ResourceIssue::timeout) && !is_hung;
  ResourceDemand demand{
      .completed_count = usage.is_completed && job.elapsed ? 1 : 0,
      .core_sample_count = usage.is_core_sample ? 1 : 0,
      .core_overuse_count = usage.issues.contains(ResourceIssue::cpu_overuse) ? 1 : 0,
      .timeout_count = is_timeout ? 1 : 0,
      .hung_count = is_hung ? 1 : 0,
      .peak_cores = usage.peak_cores};
  if (!job.elapsed) return demand;
  if (!usage.peak_cores && job.cpu_time && job.elapsed >= kMinCpuSampleTime)
    demand.mean_cores = *job.cpu_time / *job.elapsed;
  // A scheduler kills a job some time after its limit.
  demand.run_time =
      job.wall_time.limit > Seconds() ? std::min(job.elapsed, job.wall_time.limit) : job.elapsed;
  if (usage.is_completed) demand.completed_time = demand.run_time;
  if (is_timeout) demand.timed_out_at = demand.run_time;
  return demand;
}

void merge_resource_demand(ResourceDemand& total, const ResourceDemand& other) {
  merge_demands(total, other, std::plus());
}

ResourceDemand combine_overlapping_demands(ResourceDemand first, const ResourceDemand& second) {
  merge_demands(first, second, [](std::int64_t a, std::int64_t b) { return std::max(a, b); });
  return first;
}

double estimate_slowdown(const ResourceDemand& demand, int old_cores, int new_cores) {
  if (new_cores >= old_cores) return 1;
  const double max_slowdown = static_cast<double>(old_cores) / new_cores;
  if (!demand.peak_cores && !demand.mean_cores) return max_slowdown;
  // A mean of one core is what a serial program has, and what parallel phases seldom add up to.
  const bool is_serial = demand.mean_cores >= 0.9 && demand.mean_cores <= 1.04;
  const bool fits_peak = compute_required_cores(demand.peak_cores, {}) <= new_cores;
  const double busy_cores = std::max(is_serial ? 0 : demand.mean_cores.value_or(0),
                                     fits_peak ? 0 : demand.peak_cores.value_or(0));
  // At worst, all the CPU time was spent in phases that used every core.
  return std::min(1 + busy_cores * (1.0 / new_cores - 1.0 / old_cores), max_slowdown);
}

}  // namespace jobfit
