#include "services/jobs/stored_job.hpp"

#include "model/attempt_matching.hpp"
#include "model/job_id.hpp"
#include "services/change_index.hpp"
#include "services/jobs/explain_jobs.hpp"
#include "services/jobs/related_runs.hpp"
#include "services/report/report.hpp"

namespace jobfit {

std::unexpected<Error> make_missing_job_error() {
  return std::unexpected(Error{"there is no such job among those that you may see",
                               std::make_error_code(std::errc::no_such_process)});
}

Result<ExplainedStoredJob> explain_stored_job(const JobAttempt& job,
                                              std::span<const StoredJob> attempts,
                                              std::span<const AccessScope> scopes,
                                              const Path& store, RequestAdvisor& advisor) {
  // Access depends on the user, account and group, so those must be equal, not only compatible.
  const auto stored = std::ranges::find_if(attempts, [&](const StoredJob& other) {
    const auto get_identity = [](const JobAttempt& attempt) {
      return std::tie(attempt.user, attempt.account, attempt.group, attempt.cluster, attempt.start);
    };
    return get_identity(other.job) == get_identity(job) &&
           (job.id == other.job.id || matches_job_id(job.id, other.job.id)) &&
           is_same_attempt(other.job, job);
  });
  if (stored == attempts.end()) return make_missing_job_error();

  LoadResult loaded;
  LoadedAttempt& attempt = loaded.attempts.emplace_back(make_loaded_attempt(*stored));
  ChangeIndex(store).set_original_request(attempt.job);
  if (RelatedRunIndex index; needs_related_runs(attempt))
    add_related_runs(std::array{&attempt}, index, store);
  ExplainedStoredJob result;
  const auto save = [&](const ExplainedAttempt& explained, size_t /*index*/) {
    result = {explained.attempt, explained.explanation};
    for (const RequestChange* change : explained.changes)
      result.request_changes.push_back(describe_change(*change));
    return std::string();
  };
  explain_loaded_attempts(loaded, store, advisor, get_history_access(scopes, job.user), {save});
  return result;
}

Result<std::vector<ListedJob>> list_other_runs(Engine& engine, const JobAttempt& job,
                                               const std::vector<AccessScope>& scopes) {
  constexpr size_t kMaxRunCount = 40;
  constexpr std::chrono::days kWindow(30);
  if (job.name.empty()) return {};
  JobListSpec spec{.scope = {.user = job.user, .name = job.name, .access_scopes = scopes},
                   .limit = kMaxRunCount};
  if (const auto time = get_last_seen(job)) {
    spec.scope.since = *time - kWindow;
    spec.scope.until = *time + kWindow;
  }
  return list_jobs(engine, spec).transform([&](std::vector<ListedJob> runs) {
    std::erase_if(runs, [&](const JobRecord& run) {
      return run.job.user != job.user || is_same_attempt(run.job, job);
    });
    return runs;
  });
}

}  // namespace jobfit
