#pragma once

// Selects the runs of each job name for which `why` or `suggest` may give the largest request.

#include "query/engine.hpp"
#include "query/report/report.hpp"
#include "store/history/key.hpp"

namespace jobfit {

// Runs of one user with the same name, account, group and requests. All or none of them were
// killed for memory.
struct RunSample {
  std::string user;
  std::int64_t name_pattern = 0;
  std::string account;
  std::string group;
  JobKey latest_key = 0;
  JobKey largest_key = 0;  // Of the run with the largest demand.
  std::optional<Timestamp> last_time;
  // Those of all runs with this user, name pattern, account and group. 0 unless these were killed.
  std::int64_t kill_count = 0;
};

// For each user, name pattern, account and group, and for killed and other runs apart: the latest
// sample, and a few with the largest demands.
Result<std::vector<RunSample>> query_run_samples(Engine& engine, const Scope& scope);

}  // namespace jobfit
