#pragma once

#include "analysis/verdict/classification.hpp"

namespace jobfit {

// The findings about cores, nodes, reported swap and limits in the scheduler's record.
std::vector<Finding> collect_record_findings(const TerminationContext& context,
                                             const Classification& classification);

}  // namespace jobfit
