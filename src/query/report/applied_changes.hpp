#pragma once

// What the requests that a hook, `submit` or `resize` changed have saved and cost.

#include "query/engine.hpp"
#include "query/report/report.hpp"

namespace jobfit {

// A job that was killed for memory that its owner's request would have covered.
struct CausedKill {
  std::string job_id;
  std::string cluster;
  std::string user;
  std::string name;
  std::optional<Timestamp> start;
  std::optional<Timestamp> end;
  std::optional<Bytes> original_request;
  std::optional<Bytes> request;
  bool is_host_shortage = false;  // Otherwise it reached its lowered limit.
  std::optional<double> lost_hours;
};

struct AppliedChanges {
  std::int64_t lowered_count = 0;
  std::int64_t raised_count = 0;
  std::int64_t unknown_time_count = 0;  // Of those jobs. They add nothing to the hours.
  std::int64_t kill_count = 0;          // Only of the jobs that ended in the period.
  bool has_hours = false;               // If false, the hours below are unknown.
  double saved_gib_hours = 0;           // By lowered jobs, except those of `kill_count`.
  double added_gib_hours = 0;           // By raised jobs.
  double lost_gib_hours = 0;            // What the jobs of `kill_count` had reserved.
  double lost_hours = 0;                // Their run time.
  std::vector<CausedKill> kills;        // Latest first.

  double compute_net_gib_hours() const {
    return saved_gib_hours - added_gib_hours - lost_gib_hours;
  }
};

// Selects the jobs that ran in `scope`, without those that the site's totals omit.
std::string make_counted_run_condition(const Engine& engine, const Scope& scope);

// Lists at most `max_kill_count` kills.
Result<AppliedChanges> query_applied_changes(Engine& engine, const Scope& scope,
                                             size_t max_kill_count);

}  // namespace jobfit
