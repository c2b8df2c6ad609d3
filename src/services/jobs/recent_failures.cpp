#include "services/jobs/recent_failures.hpp"

namespace jobfit {

Result<std::vector<ExplainedFailure>> explain_recent_failures(Engine& engine, const Scope& scope,
                                                              size_t max_count, const Path& store,
                                                              const Config& config) {
  auto groups = list_failure_groups(engine, scope, max_count);
  if (!groups) return propagate_error(groups);
  std::vector<std::string> ids;
  std::vector<StoredJob> attempts;
  for (const FailureGroup& group : *groups) {
    const JobAttempt& job = group.latest.job;
    if (!job.id.empty()) {
      ids.push_back(job.id);
      continue;
    }
    const auto found = find_jobs(store, {.user = job.user, .name = job.name});
    if (!found) return propagate_error(found);
    attempts.append_range(*found);
  }
  const auto found = find_jobs_by_id(store, ids);
  if (!found) return propagate_error(found);
  attempts.append_range(*found);
  RequestAdvisor advisor(store, config);
  std::vector<ExplainedFailure> failures;
  for (FailureGroup& group : *groups) {
    auto stored =
        explain_stored_job(group.latest.job, attempts, scope.access_scopes, store, advisor);
    if (stored) {
      failures.push_back({std::move(group), std::move(stored->explanation)});
    } else if (stored.error().code != std::errc::no_such_process) {
      return propagate_error(stored);
    }
  }
  return failures;
}

}  // namespace jobfit
