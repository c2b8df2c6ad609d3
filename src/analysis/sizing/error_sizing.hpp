#pragma once

#include "analysis/sizing/recommendation.hpp"

namespace jobfit {

// A sentence, if the job's usage with the allocation that it was refused fits none of `nodes`.
std::optional<std::string> describe_oversized_allocation(const JobAttempt& job,
                                                         const DemandEstimate& demand,
                                                         const NodeSizes& nodes);

// The request that a program's error shows the job to need, with its reason.
std::optional<RequestLowerBound> compute_error_lower_bound(const DemandEstimate& demand);

}  // namespace jobfit
