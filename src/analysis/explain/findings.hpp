#pragma once

#include <optional>
#include <vector>

#include "analysis/explain/setting_findings.hpp"
#include "analysis/usage/demand.hpp"
#include "model/finding.hpp"
#include "model/measurement.hpp"

namespace jobfit {

// Reports leak, still_growing, spike, shared_pages, page_cache and swapped, and the findings of
// setting_findings.hpp.
std::vector<Finding> collect_memory_findings(const Measurement& measurement,
                                             LimitError limit_error = LimitError::unconfirmed);

// Reports over_requested, but never if the peak is only a lower bound.
std::optional<Finding> check_over_request(const JobAttempt& job, const DemandEstimate& demand);

}  // namespace jobfit
