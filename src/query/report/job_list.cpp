#include "query/report/job_list.hpp"

#include "base/text.hpp"
#include "model/host_names.hpp"
#include "model/job_fields.hpp"
#include "model/job_id.hpp"
#include "query/cell_reader.hpp"
#include "query/report/queries.hpp"
#include "store/history/key.hpp"

namespace jobfit {
namespace {

// The job's fields, and of its evidence only what a directive needs.
void for_each_selected_field(auto&& visit, JobRecord& record) {
  for_each_job_field(visit, record.job);
  for_each_request_form_field(visit, record.evidence);
}

// `clauses` follow WHERE, and must select only jobs of `scope`.
Result<std::vector<ListedJob>> query_records(Engine& engine, const Scope& scope,
                                             const JobOrdering& ordering,
                                             std::string_view clauses) {
  std::vector<std::string> columns;
  JobRecord unused;
  for_each_selected_field(
      [&](FieldInfo field, auto&) { columns.push_back(fmt("\"{}\"", field.column)); }, unused);
  columns.emplace_back("verdict");
  std::vector<ListedJob> jobs;
  const auto on_row = [&](const SqlRow& row) {
    CellReader cells(row);
    ListedJob& job = jobs.emplace_back();
    for_each_selected_field([&](FieldInfo, auto& field) { cells.read_field(field); }, job);
    cells.read_field(job.verdict);
    job.cursor.assign(row.begin() + std::ssize(columns), row.end());
  };
  const std::string sql = fmt("SELECT {}, {} FROM {} WHERE {}", join(columns, ", "),
                              ordering.make_cursor_sql(), get_jobs_sql(engine, scope), clauses);
  return engine.query(sql, {.on_row = on_row}).transform([&] { return std::move(jobs); });
}

std::string make_key_condition(std::span<const JobKey> keys) {
  std::vector<std::string> literals;
  for (const JobKey key : keys) literals.push_back(std::to_string(key));
  return fmt(" AND job_key IN ({})", join(literals, ", "));
}

// Nearly all IDs in the key range match, so the condition lists those that do not.
Result<std::string> make_id_condition(Engine& engine, const std::string& id) {
  const KeyRange keys = compute_key_range(id);
  const std::string in_range = fmt("job_key BETWEEN {} AND {}", keys.first, keys.last);
  std::vector other_ids{quote_sql_string("")};
  const auto on_row = [&](const SqlRow& row) {
    const std::string stored_id = CellReader(row).read_text();
    if (!matches_job_id(id, stored_id)) other_ids.push_back(quote_sql_string(stored_id));
  };
  return engine
      .query("SELECT DISTINCT job_id FROM stored_jobs WHERE " + in_range, {.on_row = on_row})
      .transform(
          [&] { return fmt(" AND {} AND job_id NOT IN ({})", in_range, join(other_ids, ", ")); });
}

// SQL cannot expand "n[01-16]", so this first finds the host lists that contain `host`.
Result<std::string> make_host_condition(Engine& engine, const std::string& where,
                                        const std::string& host) {
  std::vector host_lists{quote_sql_string(host)};
  const auto on_row = [&](const SqlRow& row) {
    const std::string host_list = CellReader(row).read_text();
    if (std::ranges::contains(expand_hosts(host_list), host))
      host_lists.push_back(quote_sql_string(host_list));
  };
  const std::string sql = fmt(
      "SELECT DISTINCT hosts FROM stored_jobs WHERE {} AND (hosts LIKE '%[%' OR hosts LIKE '%,%')",
      where);
  return engine.query(sql, {.on_row = on_row}).transform([&] {
    return fmt(" AND hosts IN ({})", join(host_lists, ", "));
  });
}

// Selects the jobs of `spec` on all of its pages.
Result<std::string> make_list_condition(Engine& engine, const JobListSpec& spec) {
  std::string where = make_scope_condition(spec.scope);
  if (!spec.id.empty()) {
    const auto id_condition = make_id_condition(engine, spec.id);
    if (!id_condition) return id_condition;
    where += *id_condition;
  }
  if (!spec.keys.empty()) where += make_key_condition(spec.keys);
  if (!spec.name_substring.empty())
    where += fmt(" AND strpos(lower(name), lower({})) > 0", quote_sql_string(spec.name_substring));
  if (spec.subset) where += " AND " + make_subset_condition(*spec.subset);
  if (spec.host.empty()) return where;
  return make_host_condition(engine, where, spec.host).transform([&](const std::string& condition) {
    return where + condition;
  });
}

// The latest jobs are usually in a short window, for which the engine skips most row groups.
// Returns the starts of the windows to try before the whole period, the shortest first.
std::vector<Timestamp> list_window_starts(const JobListSpec& spec) {
  using std::chrono::days;
  if (!spec.store_end || !spec.id.empty() || spec.ordering.column != JobColumn::end_time ||
      !spec.ordering.is_descending) {
    return {};
  }
  const Timestamp end = std::min(*spec.store_end, spec.scope.until.value_or(*spec.store_end));
  std::vector<Timestamp> starts;
  for (const days length : {days(1), days(40)}) {
    if (end - length > spec.scope.since) starts.push_back(end - length);
  }
  return starts;
}

}  // namespace

std::string make_subset_condition(JobSubset subset) {
  if (subset == JobSubset::killed) return "killed_for_memory IS NOT NULL";
  if (subset == JobSubset::measured) return "measured_peak_bytes IS NOT NULL";
  std::vector<std::string> verdicts;
  for (const std::string_view name : get_enum_names(Verdict())) {
    const Verdict verdict = *parse_enum_name<Verdict>(name);
    if (is_memory_failure(verdict) || verdict == Verdict::time_limit || verdict == Verdict::failed)
      verdicts.push_back(quote_sql_string(name));
  }
  return fmt("(verdict IN ({}) OR state = '{}')", join(verdicts, ", "),
             get_enum_name(State::failed));
}

Result<std::vector<ListedJob>> list_jobs(Engine& engine, const JobListSpec& spec) {
  const auto where = make_list_condition(engine, spec);
  if (!where) return propagate_error(where);
  const JobOrdering& ordering = spec.ordering;
  const std::string clauses = fmt("{} AND {} ORDER BY {} OFFSET {} LIMIT {}", *where,
                                  ordering.make_after_condition(spec.after),
                                  ordering.make_order_by_sql(), spec.offset, spec.limit);
  for (const Timestamp start : list_window_starts(spec)) {
    auto jobs = query_records(engine, spec.scope, ordering,
                              fmt("last_seen >= {} AND {}", stored::to_value(start), clauses));
    if (!jobs || jobs->size() == spec.limit) return jobs;
  }
  return query_records(engine, spec.scope, ordering, clauses);
}

Result<bool> has_any_job(Engine& engine, const JobListSpec& spec) {
  bool has_row = false;
  return make_list_condition(engine, spec)
      .and_then([&](const std::string& where) {
        return engine.query(
            fmt("SELECT 1 FROM {} WHERE {} LIMIT 1", get_jobs_sql(engine, spec.scope), where),
            {.on_row = [&](const SqlRow&) { has_row = true; }});
      })
      .transform([&] { return has_row; });
}

Result<JobListSummary> summarize_job_list(Engine& engine, const JobListSpec& spec) {
  const auto where = make_list_condition(engine, spec);
  if (!where) return propagate_error(where);
  JobListSummary summary;
  const auto on_row = [&](const SqlRow& row) {
    CellReader cells(row);
    const std::int64_t job_count = cells.read_integer();
    const std::int64_t skipped_count =
        job_count - cells.read_integer() + static_cast<std::int64_t>(spec.offset);
    summary = {job_count, std::min(skipped_count, job_count), cells.read_time(), cells.read_time()};
  };
  const std::string sql =
      fmt("SELECT count(*), count(CASE WHEN {} THEN 1 END), min(last_seen), max(last_seen) "
          "FROM {} WHERE {}",
          spec.ordering.make_after_condition(spec.after), get_jobs_sql(engine, spec.scope), *where);
  return engine.query(sql, {.on_row = on_row}).transform([&] { return summary; });
}

Result<std::vector<JobRecord>> find_records(Engine& engine, const Scope& scope,
                                            std::span<const JobKey> keys) {
  if (keys.empty()) return {};
  return query_records(engine, scope, {}, make_scope_condition(scope) + make_key_condition(keys))
      .transform([](std::vector<ListedJob> jobs) {
        return std::vector<JobRecord>(std::from_range, jobs | std::views::as_rvalue);
      });
}

}  // namespace jobfit
