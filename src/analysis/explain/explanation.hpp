#pragma once

#include "analysis/sizing/recommendation.hpp"
#include "analysis/sizing/resource_changes.hpp"
#include "analysis/verdict/classification.hpp"

namespace jobfit {

struct Explanation : Classification {
  std::string headline;
  DemandEstimate demand;
  bool needs_new_request = false;
  std::optional<Recommendation> recommendation;  // Set by RequestAdvisor if needs_new_request.
  ResourceChanges changes;                       // Set by RequestAdvisor.
  std::vector<std::string> next_steps;           // Other than changing the request.
  std::string retry_blocker;  // Why a larger request cannot fix a memory failure, or empty.
};

// Classifies the termination, and adds the findings, the demand estimate and the next steps.
Explanation explain_termination(const TerminationContext& context);

}  // namespace jobfit
