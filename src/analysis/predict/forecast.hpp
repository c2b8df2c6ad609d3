#pragma once

#include <vector>

#include "analysis/predict/peak_density.hpp"
#include "analysis/predict/similarity_tiers.hpp"

namespace jobfit::predict {

// The predicted distribution of a job's peak, and its expected run time.
struct Forecast {
  std::vector<CandidateRequest> candidates;
  double mean_seconds = 0;
  Bytes mean_peak;                    // Weighted by run time.
  bool has_outgrown_request = false;  // Similar jobs have; otherwise nothing justifies an increase.
};

struct ForecastInput {
  const JobFeatures& job;
  std::optional<Bytes> request;
  const NeighborsByTier& neighbors;  // At least one tier must be non-empty.
  const Tuning& tuning;
  double min_prior_weight = 0;  // The probability that the job is unlike all of `neighbors`.
};

// Builds a mixture of the tiers, most similar first. The remaining weight goes to a prior that is
// based on the request.
Forecast compute_forecast(const ForecastInput& input, TargetField target);

}  // namespace jobfit::predict
