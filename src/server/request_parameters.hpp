#pragma once

#include "analysis/cluster/cluster_state.hpp"
#include "analysis/predict/predict.hpp"
#include "query/report/job_list.hpp"
#include "server/access.hpp"

namespace jobfit::server {

// A request's validated parameters, restricted to the jobs that its viewer may see. Route handlers
// receive only this.
struct DashboardQuery {
  JobListSpec jobs;  // Every route uses its `scope`.
  std::optional<int> days;
  std::string unit;
  std::optional<Grouping> by;
  std::string search;              // A job ID, a user name, or part of a job name.
  std::optional<size_t> limit;     // As given; `jobs.limit` has the default of a list of jobs.
  std::optional<Timestamp> start;  // Selects one attempt of a job.
  std::optional<predict::Policy> policy;
  std::optional<bool> is_limit_kept;
  std::optional<JobIssue> issue;

  static Result<DashboardQuery> parse(const Parameters& parameters, const Viewer& viewer,
                                      const std::shared_ptr<const Organisation>& organisation);

  // Returns a copy whose scope covers `days` whole days, ending with the store's last job.
  Result<DashboardQuery> resolve_period(const Scope& store_span) const;
};

}  // namespace jobfit::server
