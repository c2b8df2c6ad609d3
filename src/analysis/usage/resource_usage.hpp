#pragma once

// Compares an attempt's cores and time with its usage. Findings, stored flags, job lists and
// recommendations all come from these functions.

#include "analysis/usage/resource_demand.hpp"
#include "analysis/verdict/classification.hpp"
#include "model/resource_issue.hpp"

namespace jobfit {

// Schedulers round times to a second, which is too coarse for the CPU usage of a shorter run.
inline constexpr Seconds kMinCpuSampleTime{10};

struct CoreUsage {
  int dedicated = 1;
  std::optional<int> requested;  // It is below `dedicated` where whole cores are allocated.
  double average = 0;
  std::optional<double> peak;  // Known only from a timeline. A multiple of 0.1.
  Seconds elapsed{};
  bool is_lower_bound = false;
};

// Absent if the attempt's cores or CPU time are unknown.
std::optional<CoreUsage> select_core_usage(const TerminationContext& context, Verdict verdict);

// The core count that suffices for `peak` and `mean` busy cores, of which either may be absent.
int compute_required_cores(std::optional<double> peak, std::optional<double> mean);

// Whether a job that kept at most `busy_cores` busy left half of its `dedicated` cores idle.
constexpr bool has_idle_cores(double busy_cores, int dedicated) {
  return busy_cores < dedicated * 0.5 + 0.05;
}

// Returns cpu_overuse, idle_cores or nothing.
std::optional<ResourceIssue> classify_core_usage(const CoreUsage& usage);

// Whether `run_time` is at most a quarter of `limit`, and at least 30 minutes below it.
constexpr bool is_time_limit_unused(Seconds run_time, Seconds limit) {
  return run_time <= limit / 4 && limit - run_time >= std::chrono::minutes(30);
}

// What the store keeps of an attempt's usage of cores and time, beyond the attempt's own fields.
struct ResourceUsage {
  ResourceIssues issues;
  bool is_completed = false;
  bool is_core_sample = false;  // See ResourceDemand::core_sample_count.
  std::optional<double> peak_cores;
};

ResourceUsage assess_resources(const TerminationContext& context, Verdict verdict);

// query/report/savings.cpp has the same selection in SQL.
ResourceDemand make_resource_demand(const JobAttempt& job, const ResourceUsage& usage);

// For demands that describe different attempts.
void merge_resource_demand(ResourceDemand& total, const ResourceDemand& other);

// For demands that may describe the same attempts, whose counts must therefore not be added.
ResourceDemand combine_overlapping_demands(ResourceDemand first, const ResourceDemand& second);

// An upper bound on the factor by which runs like those of `demand` slow down on `new_cores`
// instead of `old_cores`.
double estimate_slowdown(const ResourceDemand& demand, int old_cores, int new_cores);

}  // namespace jobfit
