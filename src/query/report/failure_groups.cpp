#include "query/report/failure_groups.hpp"

#include "query/cell_reader.hpp"
#include "query/report/queries.hpp"

namespace jobfit {
namespace {

struct GroupSummary {
  std::string user;
  std::string cluster;
  std::string name;
  Verdict verdict{};
  JobKey latest_key = 0;
  std::int64_t attempt_count = 0;
  bool has_later_success = false;
};

// The verdict `completed` is stored as null.
constexpr std::string_view kGroupsSql = R"(
SELECT user_name, cluster, name, verdict, latest_key, attempt_count,
  CASE WHEN name IS NOT NULL AND success_time >= latest_time THEN 1 ELSE 0 END
FROM (
  SELECT *, max(CASE WHEN verdict IS NULL THEN latest_start END)
    OVER (PARTITION BY user_name, cluster, name) AS success_time
  FROM (
    SELECT user_name, cluster, name, verdict, count(*) AS attempt_count,
      max(last_seen) AS latest_time, max(start_time) AS latest_start,
      max_by(job_key, coalesce(last_seen, 0)) AS latest_key
    FROM {} WHERE {} AND (verdict IS NULL OR {}) GROUP BY 1, 2, 3, 4) AS by_verdict
) AS with_success
WHERE verdict IS NOT NULL
ORDER BY verdict IN ('failed', 'unknown'), latest_time DESC NULLS LAST, latest_key DESC LIMIT {})";

Result<std::vector<GroupSummary>> query_group_summaries(Engine& engine, const Scope& scope,
                                                        size_t max_count) {
  std::vector<GroupSummary> summaries;
  const auto on_row = [&](const SqlRow& row) {
    CellReader cells(row);
    GroupSummary& summary = summaries.emplace_back(
        GroupSummary{cells.read_text(), cells.read_text(), cells.read_text()});
    cells.read_field(summary.verdict);
    summary.latest_key = cells.read_integer();
    summary.attempt_count = cells.read_integer();
    summary.has_later_success = cells.read_integer() != 0;
  };
  const std::string sql = fmt(kGroupsSql, get_jobs_sql(engine, scope), make_scope_condition(scope),
                              make_subset_condition(JobSubset::failed), max_count);
  return engine.query(sql, {.on_row = on_row}).transform([&] { return std::move(summaries); });
}

}  // namespace

Result<std::vector<FailureGroup>> list_failure_groups(Engine& engine, const Scope& scope,
                                                      size_t max_count) {
  constexpr size_t kMaxAttemptCount = 100'000;
  const auto summaries = query_group_summaries(engine, scope, max_count);
  if (!summaries) return propagate_error(summaries);
  if (summaries->empty()) return {};
  JobListSpec spec{.scope = scope, .subset = JobSubset::failed, .limit = kMaxAttemptCount};
  for (const GroupSummary& summary : *summaries) spec.keys.push_back(summary.latest_key);
  const auto attempts = list_jobs(engine, spec);
  if (!attempts) return propagate_error(attempts);

  std::vector<FailureGroup> groups;
  for (const GroupSummary& summary : *summaries) {
    const auto latest = std::ranges::find_if(*attempts, [&](const ListedJob& attempt) {
      return std::tie(attempt.job.user, attempt.job.cluster, attempt.job.name, attempt.verdict) ==
             std::tie(summary.user, summary.cluster, summary.name, summary.verdict);
    });
    if (latest != attempts->end())
      groups.push_back({*latest, summary.attempt_count, summary.has_later_success});
  }
  return groups;
}

}  // namespace jobfit
