#pragma once

#include <vector>

#include "analysis/verdict/classification.hpp"

namespace jobfit {

// Reports idle_cores, cpu_overuse and unused_time, as assess_resources finds them.
std::vector<Finding> collect_resource_findings(const TerminationContext& context, Verdict verdict);

}  // namespace jobfit
