#pragma once

// The fixes and findings that follow from a job's own output, or from the lack of its progress.

#include "analysis/explain/explanation.hpp"

namespace jobfit {

// For a verdict from the output: appends the fix to `next_steps`, and sets `retry_blocker`.
void add_error_advice(const TerminationContext& context, Explanation& explanation);

// The next step for a job that failed for no known memory reason, or that ran out of time.
std::string suggest_failure_step(const TerminationContext& context);
std::string suggest_timeout_step(const TerminationContext& context);

std::vector<Finding> collect_ending_findings(const TerminationContext& context,
                                             const Classification& classification);

// Whether the scheduler killed the job at a limit that was well below its reservation.
bool is_limit_below_request(const TerminationContext& context, Verdict verdict);

}  // namespace jobfit
