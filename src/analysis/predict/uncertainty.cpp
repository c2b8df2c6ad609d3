#include "analysis/predict/uncertainty.hpp"

namespace jobfit::predict {

LogValue compute_max_misprediction(const JobFeatures& job, const RecentRuns& recent_runs,
                                   const NeighborsByTier& neighbors) {
  const auto tiers =
      std::span(neighbors.tiers)
          .first(1 + std::to_underlying(recent_runs.has_same_name ? SimilarityTier::same_name
                                                                  : SimilarityTier::same_pattern));
  LogValue max_error = 0;
  for (const TrainingExample* run : recent_runs.runs) {
    if (is_kill(run->outcome_kind)) continue;
    const double start_time = run->end_time - double{run->seconds};
    LogValue error = kUnknown;
    for (const Neighbor& neighbor : tiers | std::views::join) {
      const TrainingExample& earlier = *neighbor.example;
      if (earlier.end_time > start_time || earlier.outcome_kind != OutcomeKind::completed) continue;
      const LogValue input_growth =
          is_known(job.input_size)
              ? std::fmax(run->features.input_size - earlier.features.input_size, 0.0F)
              : 0;
      const LogValue excess = run->enforced - earlier.enforced - input_growth;
      if (!(error < excess)) error = excess;
      if (error <= max_error) break;
    }
    if (error > max_error) max_error = error;
  }
  return max_error;
}

double compute_novelty(const JobFeatures& job, std::span<const TrainingExample* const> runs,
                       const Tuning& tuning) {
  LogValue max_input_size = kUnknown;
  int burst_count = 0;
  double next_start = UINT32_MAX;
  for (const TrainingExample* run : runs) {
    max_input_size = std::fmax(max_input_size, run->features.input_size);
    burst_count += run->end_time <= next_start ? 1 : 0;
    next_start = std::min(next_start, run->end_time - double{run->seconds});
  }
  const LogValue growth = job.input_size - max_input_size;
  return std::min(is_known(growth) ? tuning.input_novelty * std::max(growth, 0.0F)
                                   : tuning.burst_novelty / std::max(burst_count, 1),
                  0.9);
}

double compute_overdue_fraction(std::span<const RunningSibling> siblings,
                                const NeighborsByTier& neighbors) {
  const auto overdue_count =
      static_cast<double>(std::ranges::count_if(siblings, [&](const RunningSibling& sibling) {
        return sibling.elapsed > Seconds(neighbors.max_seconds * 1.5 + 30);
      }));
  return overdue_count / (overdue_count + std::max(neighbors.related_count, 1));
}

}  // namespace jobfit::predict
