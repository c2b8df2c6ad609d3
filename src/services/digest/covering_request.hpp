#pragma once

#include "analysis/sizing/recommendation.hpp"

namespace jobfit {

// A recommendation, and the run whose cores, nodes and request form it is for.
struct RunRecommendation {
  const JobRecord* record = nullptr;
  Recommendation recommendation;
};

// The largest of `recommendations`, raised until its directive gives every run at least its own
// recommendation, even on other cores or nodes. The caller must set the directive again.
// `recommendations` must not be empty.
RunRecommendation select_covering_request(std::span<const RunRecommendation> recommendations,
                                          const Config& config);

}  // namespace jobfit
