#include "query/report/applied_changes.hpp"

#include "query/advice_view.hpp"
#include "query/cell_reader.hpp"
#include "query/report/queries.hpp"

namespace jobfit {
namespace {

constexpr std::string_view kSumsSql = R"(
SELECT requested_bytes < original_requested_bytes, coalesce({0}, FALSE), count(*), count(ms),
  count(CASE WHEN {1} THEN 1 END), sum({2}), sum({2} * reserved_bytes), sum({2} * ({3}))
FROM {4} WHERE {5} GROUP BY 1, 2)";

constexpr std::string_view kKillsSql = R"(
SELECT job_id, cluster, user_name, name, start_time, end_time, original_requested_bytes,
  requested_bytes, verdict = 'host_out_of_memory', elapsed_ms / 3.6e6
FROM stored_jobs WHERE {} AND {} AND {}
ORDER BY last_seen DESC, job_key DESC, cluster LIMIT {})";

void add_sums(CellReader cells, AppliedChanges& changes) {
  const bool is_lowered = cells.read_value<bool>().value_or(false);
  const bool is_caused_kill = cells.read_value<bool>().value_or(false);
  const std::int64_t job_count = cells.read_integer();
  const std::int64_t timed_count = cells.read_integer();
  const std::int64_t ended_count = cells.read_integer();
  const double hours = cells.read_double() / kMsPerHour;
  const double reserved = cells.read_double() / kByteMsPerGibHour;
  const double saved = cells.read_double() / kByteMsPerGibHour;
  (is_lowered ? changes.lowered_count : changes.raised_count) += job_count;
  changes.unknown_time_count += job_count - timed_count;
  changes.has_hours |= timed_count > 0;
  if (is_caused_kill) {
    changes.kill_count += ended_count;
    changes.lost_gib_hours += reserved;
    changes.lost_hours += hours;
  } else if (is_lowered) {
    changes.saved_gib_hours += saved;
  } else {
    changes.added_gib_hours -= saved;
  }
}

CausedKill read_kill(CellReader cells) {
  return {.job_id = cells.read_text(),
          .cluster = cells.read_text(),
          .user = cells.read_text(),
          .name = cells.read_text(),
          .start = cells.read_time(),
          .end = cells.read_time(),
          .original_request = cells.read_size(),
          .request = cells.read_size(),
          .is_host_shortage = cells.read_value<bool>().value_or(false),
          .lost_hours = cells.read_value<double>()};
}

}  // namespace

std::string make_counted_run_condition(const Engine& engine, const Scope& scope) {
  const std::string condition = make_overlap_condition(scope);
  return engine.is_site_wide
             ? fmt("{} AND coalesce(site_standing, 0) < {}", condition, report_flag::kUnverified)
             : condition;
}

Result<AppliedChanges> query_applied_changes(Engine& engine, const Scope& scope,
                                             size_t max_kill_count) {
  // The test for null lets an engine skip the row groups that have no changed request.
  const std::string condition =
      fmt("original_requested_bytes IS NOT NULL AND {} AND {}", make_changed_request_condition(),
          make_counted_run_condition(engine, scope));
  const std::string has_ended = make_scope_condition({scope.since, scope.until});
  AppliedChanges changes;
  Result<> result = engine.query(
      fmt(kSumsSql, make_caused_kill_condition(), has_ended, make_overlap_ms_sql(scope),
          make_saved_bytes_sql(), get_timed_jobs_sql(engine, scope), condition),
      {.on_row = [&](const SqlRow& row) { add_sums(CellReader(row), changes); }});
  if (result && changes.kill_count > 0) {
    result = engine.query(fmt(kKillsSql, condition, has_ended, make_caused_kill_condition(),
                              std::min(max_kill_count, static_cast<size_t>(changes.kill_count))),
                          {.on_row = [&](const SqlRow& row) {
                            changes.kills.push_back(read_kill(CellReader(row)));
                          }});
  }
  return result.transform([&] { return std::move(changes); });
}

}  // namespace jobfit
