#include "analysis/predict/feature_completion.hpp"

namespace jobfit::predict {

JobFeatures complete_features(JobFeatures job, std::span<const TrainingExample> examples) {
  const auto newest_first = examples | std::views::reverse;
  const auto latest = std::ranges::find_if(newest_first, [&](const TrainingExample& example) {
    return example.features.name_pattern == job.name_pattern && example.features.name == job.name;
  });
  if (latest == newest_first.end()) return job;
  const JobFeatures& past = latest->features;
  if (job.queue == hash_feature("")) job.queue = past.queue;
  if (!is_known(job.time_limit)) job.time_limit = past.time_limit;
  if (latest->has_exact_cores == 0 && job.cores < past.cores && job.request == past.request) {
    job.cores = past.cores;
  }
  return job;
}

double estimate_allocation_ratio(const JobFeatures& job,
                                 std::span<const TrainingExample> examples) {
  constexpr int kMaxRunCount = 30;
  std::optional<LogValue> min_ratio;  // One queue may have nodes with and without hyperthreads.
  LogValue latest_allocation = kUnknown;
  int run_count = 0;
  for (const TrainingExample& example : examples | std::views::reverse) {
    const JobFeatures& past = example.features;
    if (past.name != job.name || past.queue != job.queue || past.cores != job.cores ||
        !is_known(past.request))
      continue;
    if (!min_ratio) latest_allocation = example.get_allocation();
    min_ratio = std::min(min_ratio.value_or(example.allocation_ratio), example.allocation_ratio);
    if (++run_count == kMaxRunCount) break;
  }
  // A request that is nearer to the last allocation without the ratio was probably rewritten to do
  // without the extra cores, for example when --exclusive was removed.
  const bool has_extra_cores = min_ratio > 0 && job.request + *min_ratio / 2 < latest_allocation;
  // Rounding removes the error of the logarithm, so that a ratio of 2 is exactly 2.
  return has_extra_cores ? std::round(std::exp(double{*min_ratio}) * 1000) / 1000 : 1;
}

}  // namespace jobfit::predict
