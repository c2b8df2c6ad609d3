#pragma once

#include "analysis/predict/predict.hpp"
#include "analysis/predict/similarity_tiers.hpp"

namespace jobfit::predict {

struct RecentRuns {
  std::vector<const TrainingExample*> runs;  // Newest first.
  bool has_same_name = false;
};

// The latest 30 runs of the job's name or, if there are fewer than three, of its name pattern.
RecentRuns find_recent_runs(const NeighborsByTier& neighbors);

// Summarizes the recent runs for display, and suggests a time limit and a core count.
RecentRunSummary summarize_recent_runs(const JobFeatures& job, RecentRuns recent_runs);

}  // namespace jobfit::predict
