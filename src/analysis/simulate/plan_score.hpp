#pragma once

// Scores the plans of a set of jobs against their owners' requests.

#include "analysis/simulate/request_sizer.hpp"
#include "analysis/simulate/take_over.hpp"

namespace jobfit::simulate {

struct PlanScore : predict::BacktestComparison {
  std::int64_t ended_count = 0;       // Jobs that ran and ended.
  std::int64_t peak_count = 0;        // Jobs with an observed peak.
  std::int64_t comparable_count = 0;  // Ended jobs with both a request and an observed peak.
  std::int64_t unscored_count = 0;    // Jobs that have not ended, or have no memory data.

  // The rest cover the jobs in `requested`.
  double run_hours = 0;
  std::int64_t lowered_count = 0;
  std::int64_t raised_count = 0;
  // Jobs that were killed, although their owners' requests were sufficient.
  std::int64_t added_failure_count = 0;
  double added_failure_hours = 0;  // The run time that their first attempts lost.

  // `guard_kill` is the job's first simulated attempt if the guard ended it, and otherwise null.
  void add_plan(const RecordedJob& job, const JobPlan& plan, const Attempt* guard_kill);

  // Otherwise the totals would mostly cover the jobs that were killed.
  bool has_enough_peaks() const { return peak_count * 2 > suggested.job_count; }

  double get_saved_gib_hours() const {
    return requested.wasted_gib_hours - suggested_where_requested.wasted_gib_hours;
  }
};

// Orders rows by harm: first those that waste more, then those with added failures, then the rest
// by their savings.
bool is_worse_score(const PlanScore& a, const PlanScore& b);

}  // namespace jobfit::simulate
