#pragma once

#include <vector>

#include "model/finding.hpp"
#include "model/measurement.hpp"

namespace jobfit {

// `confirmed` if the job's output shows that a program reached its own limit, and gives the fix.
enum class LimitError { unconfirmed, confirmed };

// Reports java_heap, buffer_setting and mapped_file. Each gives a setting together with the request
// that suits it.
std::vector<Finding> collect_setting_findings(const Measurement& measurement,
                                              LimitError limit_error);

// Reports short_stage.
std::optional<Finding> check_short_stage(const Measurement& measurement);

}  // namespace jobfit
