#pragma once

#include "analysis/verdict/classification.hpp"

namespace jobfit {

// Checks a kill by a scheduler that sums the memory of processes, and changes the verdict to
// `miscounted` if the job did not need the memory that was counted.
void check_for_miscount(const TerminationContext& context, Classification& classification);

// Whether other runs of the job could change `classification`. See RelatedRunIndex.
bool depends_on_related_runs(const TerminationContext& context,
                             const Classification& classification);

}  // namespace jobfit
