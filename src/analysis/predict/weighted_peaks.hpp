#pragma once

// Converts one tier of past jobs into a weighted sample of a new job's peak.

#include <vector>

#include "analysis/predict/similarity_tiers.hpp"
#include "analysis/predict/tuning.hpp"

namespace jobfit::predict {

struct WeightedPeak {
  LogValue peak;  // Adjusted to the new job's cores and input size.
  float weight;
  float seconds;
  LogValue core_gap = 0;  // The new job's minus the past job's; 0 if unknown.
  LogValue input_gap = 0;
  const TrainingExample* example = nullptr;
};

struct WeightedSample {
  std::vector<WeightedPeak> points;  // Their weights sum to 1.
  double effective_count = 0;        // Discounts crashed and superseded jobs.
  double independent_count = 0;      // Also discounts jobs that ran at the same time.
  double extrapolation_error = 0;    // Of the adjustment to cores and input size.

  template <class Term>
  double compute_mean(Term term) const {
    double sum = 0;
    for (const WeightedPeak& point : points)
      sum += point.weight * static_cast<double>(std::invoke(term, point));
    return sum;
  }
};

// `neighbors` must not be empty.
WeightedSample make_weighted_sample(const JobFeatures& job, std::span<const Neighbor> neighbors,
                                    SimilarityTier tier, TargetField target, const Tuning& tuning);

constexpr double square(double value) { return value * value; }

}  // namespace jobfit::predict
