#pragma once

#include "analysis/explain/explanation.hpp"
#include "services/wrapper/run.hpp"

namespace jobfit {

// Where the next run will be submitted.
struct Site {
  std::optional<Scheduler> scheduler;
  std::optional<EnforcedMetric> enforced;
};

// Outside a job, as in a test run on a login node, returns the installed scheduler.
Site detect_site(const Measurement& measurement, const Config& config);

// Converts the measured command, or the aggregate of its ranks, to an attempt.
LoadedAttempt make_run_attempt(const RunReport& report);

// Like `explain`, but always with a recommendation, and with the findings that a measurement alone
// supports.
Explanation explain_run(const LoadedAttempt& attempt, const RunReport& report);

}  // namespace jobfit
