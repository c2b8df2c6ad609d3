#include "server/job_routes.hpp"

#include "base/json.hpp"
#include "query/report/guard_log.hpp"
#include "render/page.hpp"
#include "render/report_failures.hpp"
#include "services/jobs/stored_job.hpp"

namespace jobfit::server {
namespace {

constexpr size_t kMaxAttemptCount = 10'000;
constexpr size_t kMaxFailureCount = 100;

// The scheduler's start time replaces the one that `run` measured once it is ingested. A link with
// the old start time then resolves to the latest attempt.
Result<JobRecord> find_attempt(Engine& engine, const DashboardQuery& query) {
  const std::string& id = query.jobs.id;
  if (id.empty()) return make_missing_job_error();
  const auto attempts =
      list_jobs(engine, {.scope = query.jobs.scope, .id = id, .limit = kMaxAttemptCount});
  if (!attempts) return propagate_error(attempts);
  if (attempts->empty()) return make_missing_job_error();
  // `id` also matches the elements of an array.
  return *std::ranges::max_element(*attempts, {}, [&](const JobRecord& record) {
    return std::pair(record.job.id == id, record.job.start == query.start);
  });
}

// Interprets `query.search` as a job ID if one matches, else as a user, else as part of a name.
Result<JobListSpec> resolve_search(Engine& engine, const DashboardQuery& query) {
  if (query.search.empty()) return query.jobs;
  JobListSpec by_id = query.jobs;
  by_id.id = query.search;
  JobListSpec by_user = query.jobs;
  by_user.scope.access_scopes.push_back({.user = query.search});
  for (const JobListSpec& spec : {by_id, by_user}) {
    const auto is_match =
        has_any_job(engine, {.scope = {.access_scopes = spec.scope.access_scopes}, .id = spec.id});
    if (!is_match) return propagate_error(is_match);
    if (*is_match) return spec;
  }
  JobListSpec by_name = query.jobs;
  by_name.name_substring = query.search;
  return by_name;
}

}  // namespace

Result<std::string> serve_job_list(Engine& engine, const DashboardQuery& query) {
  return resolve_search(engine, query)
      .and_then([&](const JobListSpec& spec) { return list_jobs(engine, spec); })
      .transform([](const auto& jobs) { return serialize_jobs(jobs); });
}

Result<std::string> serve_job_summary(Engine& engine, const DashboardQuery& query) {
  return resolve_search(engine, query)
      .and_then([&](const JobListSpec& spec) { return summarize_job_list(engine, spec); })
      .transform([](const JobListSummary& summary) {
        return serialize_json({{"jobs", summary.job_count},
                               {"preceding_jobs", summary.preceding_count},
                               {"first_seen", summary.first_seen},
                               {"last_seen", summary.last_seen}},
                              -1);
      });
}

Result<std::string> serve_failures(Engine& engine, const DashboardQuery& query, const Path& store,
                                   const Config& config) {
  const size_t max_count = std::min(query.limit.value_or(kDefaultFailureCount), kMaxFailureCount);
  return explain_recent_failures(engine, query.jobs.scope, max_count, store, config)
      .transform([](const auto& failures) { return serialize_failures(failures); });
}

Result<std::string> serve_guard_actions(Engine& engine, const DashboardQuery& query) {
  const auto jobs = list_guarded_jobs(engine, query.jobs.scope, query.jobs.limit);
  if (!jobs) return propagate_error(jobs);
  Json rows = Json::array();
  for (const GuardedJob& job : *jobs) {
    rows.push_back({{"job_id", job.id},
                    {"name", job.name},
                    {"user", job.user},
                    {"cluster", make_nullable_json(job.cluster)},
                    {"start", job.start},
                    {"last_seen", job.last_seen},
                    {"host", job.host},
                    {"action", job.action},
                    {"evidence", job.evidence}});
  }
  return serialize_json(rows, -1);
}

Result<std::string> serve_job_details(Engine& engine, const DashboardQuery& query,
                                      const Path& store, const Config& config) {
  const auto record = find_attempt(engine, query);
  if (!record) return propagate_error(record);
  const std::vector<AccessScope>& scopes = query.jobs.scope.access_scopes;
  RequestAdvisor advisor(store, config);
  const auto attempts = find_jobs_by_id(store, {&record->job.id, 1});
  if (!attempts) return propagate_error(attempts);
  const auto stored = explain_stored_job(record->job, *attempts, scopes, store, advisor);
  if (!stored) return propagate_error(stored);
  return list_other_runs(engine, record->job, scopes)
      .transform([&](const std::vector<ListedJob>& runs) {
        return serialize_job_details(
            {stored->attempt, stored->explanation, "", runs, stored->request_changes});
      });
}

}  // namespace jobfit::server
