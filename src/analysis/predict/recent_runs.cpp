#include "analysis/predict/recent_runs.hpp"

#include <ranges>

#include "analysis/predict/run_counts.hpp"
#include "base/string_scanning.hpp"

namespace jobfit::predict {
namespace {

using Examples = std::vector<const TrainingExample*>;

// Newest first, from the tiers up to `max_tier`.
Examples collect_latest_runs(const NeighborsByTier& neighbors, SimilarityTier max_tier) {
  Examples runs;
  for (size_t tier_index = 0; tier_index <= std::to_underlying(max_tier); ++tier_index) {
    for (const Neighbor& neighbor :
         neighbors.tiers[tier_index] | std::views::take(kMaxRecentRunCount)) {
      runs.push_back(neighbor.example);
    }
  }
  std::ranges::sort(runs, std::greater());  // All point into one array.
  runs.resize(std::min<size_t>(runs.size(), kMaxRecentRunCount));
  return runs;
}

// The latest measured run that completed has the job's current settings. The earlier runs with a
// default heap also count, because that request follows the peak, which varies.
void summarize_settings(const Examples& runs, RecentRunSummary& summary) {
  bool has_current_settings = false;
  for (const TrainingExample* run : runs) {
    if (run->setting_request_mib > 0 && !has_current_settings)
      update_maximum(summary.setting_request, std::optional(kMiB * run->setting_request_mib));
    if (run->default_heap_request_mib > 0) {
      update_maximum(summary.default_heap_request,
                     std::optional(kMiB * run->default_heap_request_mib));
    }
    if (run->setting_request_mib == 0 || run->outcome_kind != OutcomeKind::completed) continue;
    if (run->default_heap_request_mib == 0) return;
    has_current_settings = true;
  }
}

}  // namespace

RecentRuns find_recent_runs(const NeighborsByTier& neighbors) {
  Examples runs = collect_latest_runs(neighbors, SimilarityTier::same_name);
  if (std::ssize(runs) >= kMinSameNameRunCount || std::ssize(runs) == neighbors.related_count)
    return {std::move(runs), true};
  return {collect_latest_runs(neighbors, SimilarityTier::same_pattern), false};
}

RecentRunSummary summarize_recent_runs(const JobFeatures& job, RecentRuns recent_runs) {
  RecentRunSummary summary;
  auto& [runs, has_same_name] = recent_runs;
  summary.has_same_name = has_same_name;
  summarize_settings(runs, summary);

  std::erase_if(
      runs, [](const TrainingExample* run) { return run->outcome_kind != OutcomeKind::completed; });
  if (runs.empty()) return summary;
  summary.completed_count = static_cast<int>(runs.size());
  summary.last_completion_time = Timestamp(std::chrono::seconds(runs.front()->end_time));
  summary.has_other_core_count = std::ranges::all_of(runs, [&](const TrainingExample* run) {
    return std::abs(run->features.cores - job.cores) > 0;
  });
  const auto exceeds_request = [&](const TrainingExample* run) {
    return run->required > job.request + 0.1F;
  };
  if (summary.has_same_name) {
    summary.overrun_count =
        static_cast<int>(std::ranges::find_if_not(runs, exceeds_request) - runs.begin());
  }
  summary.max_enforced = to_bytes(std::ranges::max(runs, {}, &TrainingExample::enforced)->enforced);
  summary.counts_address_space = std::ranges::all_of(runs, &TrainingExample::counts_address_space);
  std::ranges::sort(runs, {}, &TrainingExample::required);
  summary.min_required = to_bytes(runs.front()->required);
  summary.median_required = to_bytes(runs[runs.size() / 2]->required);
  summary.max_required = to_bytes(runs.back()->required);
  return summary;
}

}  // namespace jobfit::predict
