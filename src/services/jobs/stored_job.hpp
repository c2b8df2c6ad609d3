#pragma once

#include "query/report/job_list.hpp"
#include "services/request_advisor.hpp"
#include "store/history/history.hpp"

namespace jobfit {

struct ExplainedStoredJob {
  LoadedAttempt attempt;
  Explanation explanation;
  std::vector<std::string> request_changes;  // A sentence for each that jobfit applied.
};

// Explains `job`, from list_jobs, as `why` does from the store alone. `attempts` are from
// find_jobs_by_id. If `job` is not among them, the error is that of make_missing_job_error.
Result<ExplainedStoredJob> explain_stored_job(const JobAttempt& job,
                                              std::span<const StoredJob> attempts,
                                              std::span<const AccessScope> scopes,
                                              const Path& store, RequestAdvisor& advisor);

// The runs of the same user and name within 30 days of `job` that `scopes` admit, latest first.
Result<std::vector<ListedJob>> list_other_runs(Engine& engine, const JobAttempt& job,
                                               const std::vector<AccessScope>& scopes);

// Has the code `no_such_process`.
std::unexpected<Error> make_missing_job_error();

}  // namespace jobfit
