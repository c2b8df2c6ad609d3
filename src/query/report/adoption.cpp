#include "query/report/adoption.hpp"

#include "model/name_pattern.hpp"
#include "query/advice_view.hpp"
#include "query/cell_reader.hpp"
#include "query/report/applied_changes.hpp"
#include "query/report/queries.hpp"

namespace jobfit {
namespace {

// A mail that repeats earlier advice continues it. Advice in the other direction, or from a value
// that differs by a quarter, supersedes it.
constexpr std::string_view kEpisodesSql = R"(
SELECT *, lead(advice_time) OVER (PARTITION BY advised_user, advised_pattern, resource
                                  ORDER BY advice_time) AS superseded_time
FROM (
  SELECT last_seen AS advice_time, user_name AS advised_user, name AS label,
    name_pattern AS advised_pattern, resource, previous_value, suggested_value,
    lag(previous_value) OVER earlier AS earlier_value,
    lag(suggested_value < previous_value) OVER earlier AS was_reduction
  FROM stored_advice WHERE resource IS NOT NULL AND {}
  WINDOW earlier AS (PARTITION BY user_name, name_pattern, resource ORDER BY last_seen, recipient)
) AS mails
WHERE earlier_value IS NULL OR was_reduction <> (suggested_value < previous_value)
  OR abs(previous_value - earlier_value) > earlier_value / 4)";

// A request that jobfit changed counts as its owner's, since the take-over totals have that saving.
// The condition on last_seen is redundant, but lets the engine skip earlier row groups.
constexpr std::string_view kRunsSql = R"(
SELECT advice_time, advised_user, label, resource, previous_value, suggested_value, job_id,
  CASE WHEN ms IS NOT NULL THEN {} END AS period_ms, {} AS has_ended,
  coalesce(submit_time, start_time) AS run_time,
  CASE resource WHEN 'cores' THEN reserved_cores WHEN 'time' THEN time_limit_ms / 1e3
    ELSE CASE WHEN {} THEN original_requested_bytes ELSE reserved_bytes END END AS run_value,
  CASE resource WHEN 'memory' THEN killed_for_memory IS NOT NULL
    ELSE coalesce(state = 'TIMEOUT', FALSE) END AS is_killed
FROM {} JOIN episodes ON user_name = advised_user AND name_pattern = advised_pattern
WHERE last_seen >= (SELECT min(advice_time) FROM episodes)
  AND coalesce(submit_time, start_time) >= advice_time
  AND coalesce(submit_time, start_time) < coalesce(superseded_time, 9223372036854775807) AND {})";

// The sum for freed hours includes the runs that do not follow the advice, so that it is zero for
// a name whose requests vary as they did before the mail.
constexpr std::string_view kOutcomesSql = R"(
WITH episodes AS ({0}), outcomes AS (
  SELECT advice_time, advised_user, label, resource, max_by(run_value, run_time) AS latest_value,
    max_by(follows, run_time) AS is_adopted, count(*) AS run_count,
    count(CASE WHEN follows THEN 1 END) AS following_count,
    sum(period_ms * (CASE WHEN follows AND is_killed THEN 0 ELSE previous_value END - run_value))
      AS freed,
    count(CASE WHEN follows AND is_killed AND has_ended THEN 1 END) AS kill_count,
    max_by(job_id, run_time) FILTER (WHERE follows AND is_killed AND has_ended) AS killed_job_id
  FROM (SELECT *, (run_value - previous_value) / (suggested_value - previous_value) >= 0.5e0
          AS follows FROM ({1}) AS all_runs WHERE run_value IS NOT NULL) AS runs
  GROUP BY 1, 2, 3, 4)
SELECT advice_time, advised_user, label, resource, previous_value, suggested_value, latest_value,
  is_adopted, run_count, following_count, freed, kill_count, killed_job_id
FROM (SELECT DISTINCT advice_time, advised_user, label, resource, previous_value, suggested_value
      FROM episodes) AS advice
LEFT JOIN outcomes USING (advice_time, advised_user, label, resource)
WHERE run_count > 0 OR advice_time >= {2})";

// Selects the rows of stored_advice that are about the jobs of `scope`, and precede its end.
std::string make_advice_condition(const Scope& scope) {
  Scope filters = replace_period(scope, std::nullopt);
  filters.name.clear();
  std::string sql = make_scope_condition(filters);
  if (scope.until) sql += fmt(" AND last_seen < {}", stored::to_value(*scope.until));
  if (!scope.name.empty()) sql += fmt(" AND name_pattern = {}", hash_name_pattern(scope.name));
  return sql;
}

AdoptionStatus classify_adoption(const AdviceOutcome& outcome, bool is_adopted) {
  if (outcome.run_count == 0) return AdoptionStatus::not_run;
  if (is_adopted) return AdoptionStatus::adopted;
  return outcome.following_count > 0 ? AdoptionStatus::reverted : AdoptionStatus::not_adopted;
}

// `freed` is in the resource's unit times milliseconds.
std::optional<double> compute_freed_hours(const AdviceOutcome& outcome,
                                          std::optional<double> freed) {
  if (outcome.resource == AdvisedResource::time ||
      outcome.suggested_value > outcome.previous_value || !freed) {
    return std::nullopt;
  }
  if (outcome.following_count == 0) return 0;
  return *freed / (outcome.resource == AdvisedResource::memory ? kByteMsPerGibHour : kMsPerHour);
}

AdviceOutcome read_outcome(CellReader cells) {
  AdviceOutcome outcome;
  cells.read_field(outcome.time);
  cells.read_field(outcome.user);
  cells.read_field(outcome.name);
  cells.read_field(outcome.resource);
  outcome.previous_value = cells.read_integer();
  outcome.suggested_value = cells.read_integer();
  outcome.latest_value = cells.read_value<double>();
  const bool is_adopted = cells.read_value<bool>().value_or(false);
  outcome.run_count = cells.read_integer();
  outcome.following_count = cells.read_integer();
  outcome.status = classify_adoption(outcome, is_adopted);
  outcome.freed_hours = compute_freed_hours(outcome, cells.read_value<double>());
  outcome.kill_count = cells.read_integer();
  outcome.killed_job_id = cells.read_text();
  return outcome;
}

}  // namespace

Result<std::vector<AdviceOutcome>> query_advice_outcomes(Engine& engine, const Scope& scope) {
  const std::string runs =
      fmt(kRunsSql, make_overlap_ms_sql(scope), make_scope_condition({scope.since, scope.until}),
          make_changed_request_condition(), get_timed_jobs_sql(engine, scope),
          make_counted_run_condition(engine, scope));
  const std::string sql = fmt(kOutcomesSql, fmt(kEpisodesSql, make_advice_condition(scope)), runs,
                              stored::to_number(scope.since).value_or(0));
  std::vector<AdviceOutcome> outcomes;
  const auto on_row = [&](const SqlRow& row) { outcomes.push_back(read_outcome(CellReader(row))); };
  return engine.query(sql, {.on_row = on_row}).transform([&] {
    std::ranges::sort(outcomes, {}, [](const AdviceOutcome& outcome) {
      return std::tuple(outcome.kill_count == 0, outcome.resource, outcome.status,
                        -outcome.freed_hours.value_or(0), std::string_view(outcome.user),
                        std::string_view(outcome.name), outcome.time);
    });
    return std::move(outcomes);
  });
}

Result<MailHistory> query_mail_history(Engine& engine, const Scope& scope) {
  MailHistory history;
  const auto on_row = [&](const SqlRow& row) {
    CellReader cells(row);
    history.recipients.insert(cells.read_text());
    const auto time = cells.read_time();
    if (time && (!history.first_time || time < history.first_time)) history.first_time = time;
  };
  const std::string sql =
      fmt("SELECT user_name, min(CASE WHEN {} THEN last_seen END) FROM stored_advice WHERE {} "
          "GROUP BY 1",
          make_advice_condition(scope), make_advice_condition({.until = scope.until}));
  return engine.query(sql, {.on_row = on_row}).transform([&] { return std::move(history); });
}

}  // namespace jobfit
