#include "analysis/predict/recent_demand.hpp"

#include <ranges>

#include "analysis/predict/run_counts.hpp"
#include "analysis/usage/resource_usage.hpp"

namespace jobfit::predict {
namespace {

int to_core_count(LogValue cores) {
  return static_cast<int>(std::clamp(std::round(std::exp(double{cores})), 1.0, 1e8));
}

// The demand of `example` for `job`, which may have other cores or another input.
ResourceDemand scale_demand(const JobFeatures& job, const TrainingExample& example) {
  ResourceDemand demand = get_example_demand(example);
  const JobFeatures& past = example.features;
  const LogValue input_gap = job.input_size - past.input_size;
  double growth = input_gap > 0 ? std::exp(double{input_gap}) : 1;
  if (job.cores < past.cores)
    growth *= estimate_slowdown(demand, to_core_count(past.cores), to_core_count(job.cores));
  if (demand.run_time) *demand.run_time *= growth;
  // With more cores or a smaller input, the job may finish within a limit that the run exceeded.
  if (job.cores > past.cores || input_gap < -0.1F) {
    demand.completed_time = demand.timed_out_at = std::nullopt;
    demand.timeout_count = 0;
  }
  if (job.cores != past.cores) {
    demand.peak_cores = demand.mean_cores = std::nullopt;
    demand.core_sample_count = demand.core_overuse_count = 0;
  }
  return demand;
}

}  // namespace

ResourceDemand get_example_demand(const TrainingExample& example) {
  const auto count_flag = [&](std::uint16_t flag) {
    return (example.run_flags & flag) != 0 ? 1 : 0;
  };
  ResourceDemand demand{.completed_count = count_flag(run_flag::kCompleted),
                        .core_sample_count = count_flag(run_flag::kCoreSample),
                        .core_overuse_count = count_flag(run_flag::kCoreOveruse),
                        .timeout_count = count_flag(run_flag::kTimedOut),
                        .hung_count = count_flag(run_flag::kHung),
                        .run_time = Seconds(example.seconds)};
  if (example.peak_decicores > 0) {
    demand.peak_cores = example.peak_decicores / 10.0;
  } else if (is_known(example.busy_cores) && demand.run_time >= kMinCpuSampleTime) {
    demand.mean_cores = example.busy_cores;
  }
  if (is_known(example.features.time_limit)) {
    const Seconds limit(std::round(std::exp(double{example.features.time_limit})));
    demand.run_time = std::min(*demand.run_time, limit);
  }
  if (demand.completed_count > 0) demand.completed_time = demand.run_time;
  if (demand.timeout_count > 0) demand.timed_out_at = demand.run_time;
  return demand;
}

ResourceDemand summarize_recent_demand(const JobFeatures& job,
                                       std::span<const TrainingExample> examples) {
  ResourceDemand demand;
  for (const bool needs_same_name : {true, false}) {
    demand = {};
    int run_count = 0;
    for (const TrainingExample& example : examples | std::views::reverse) {
      if (example.features.name_pattern != job.name_pattern ||
          (needs_same_name && example.features.name != job.name) ||
          (example.run_flags & run_flag::kHasRunTime) == 0)
        continue;
      merge_resource_demand(demand, scale_demand(job, example));
      if (++run_count == kMaxRecentRunCount) break;
    }
    if (run_count >= kMinSameNameRunCount) break;
  }
  // Jobs without a name may run any program, so their run times justify no shorter limit.
  if (job.name == hash_feature("")) demand.completed_count = 0;
  return demand;
}

}  // namespace jobfit::predict
