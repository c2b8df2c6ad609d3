#pragma once

#include "analysis/verdict/classification.hpp"

namespace jobfit {

// A final period in which a job used almost no CPU time.
struct IdlePeriod {
  Seconds duration;
  Seconds cpu_time;
  bool is_measured = false;  // A scheduler's value may omit the processes that it killed.
};

// Absent unless the period is at least half of the job's run time.
std::optional<IdlePeriod> find_final_idle_period(const TerminationContext& context);

// For a job that is still running: the duration of that period, if it is too long for a start-up.
std::optional<Seconds> find_running_idle_time(const TerminationContext& context);

}  // namespace jobfit
