#include "query/report/queries.hpp"

#include "base/text.hpp"
#include "query/cell_reader.hpp"
#include "query/views.hpp"

namespace jobfit {
namespace {

constexpr std::string_view kSitePeakSql =
    "CASE WHEN site_standing > 0 THEN site_need_bytes ELSE need_bytes END";

// In the order in which read_usage_totals reads them.
constexpr std::string_view kSumsSql =
    "count(*), count(ms * reserved_bytes), sum(ms), sum(ms * reserved_bytes), sum(ms * {}), "
    "sum(ms * reserved_cores), sum(CAST(cpu_ms AS DOUBLE))";

// In the order in which add_gpu_sums reads them.
constexpr std::string_view kGpuSumsSql =
    "sum(ms * coalesce(gpus, requested_gpus)), "
    "sum(CASE WHEN {0} IS NOT NULL THEN ms * coalesce(gpus, requested_gpus) END), sum(ms * {0})";
constexpr std::string_view kSiteIdleGpusSql =
    "CASE WHEN site_standing > 0 THEN site_idle_milligpus ELSE idle_milligpus END";

void add_gpu_sums(CellReader& cells, UsageTotals& usage) {
  if (usage.job_count == 0) return;
  usage.gpu_hours = cells.read_double() / kMsPerHour;
  usage.timed_gpu_hours = cells.read_double() / kMsPerHour;
  usage.wasted_gpu_hours = cells.read_double() / kMsPerHour / 1000;
}

// Reads the sums of jobs that have equal report flags.
UsageTotals read_usage_totals(CellReader& cells) {
  const auto has_flag = [flags = cells.read_integer()](std::int64_t flag) {
    return (flags & flag) != 0;
  };
  const std::int64_t job_count = cells.read_integer();
  const std::int64_t reserving_count = cells.read_integer();
  const double hours = cells.read_double() / kMsPerHour;
  const double reserved = cells.read_double() / kByteMsPerGibHour;
  const double used = cells.read_double() / kByteMsPerGibHour;
  const double core_hours = cells.read_double() / kMsPerHour;
  const double cpu_hours = cells.read_double() / kMsPerHour;
  using namespace report_flag;
  if (has_flag(kUnverified)) return {.unverified_count = job_count};
  std::array<IssueTotals, kResourceIssueCount> issues{};
  for (size_t index = 0; index < issues.size(); ++index) {
    if (has_flag(get_issue_flag(static_cast<ResourceIssue>(index))))
      issues[index] = {job_count, core_hours};
  }
  return {.job_count = job_count,
          .judged_count = has_flag(kUnknownPeak) ? 0 : reserving_count,
          .unknown_peak_count = has_flag(kUnknownPeak) ? job_count : 0,
          .memory_kill_count = has_flag(kKilled) ? job_count : 0,
          .overrun_count = has_flag(kOverran) ? job_count : 0,
          .miscount_count = has_flag(kMiscounted) ? job_count : 0,
          .run_hours = hours,
          .reserved_gib_hours = reserved,
          .unknown_peak_gib_hours = has_flag(kUnknownPeak) ? reserved : 0,
          .used_gib_hours = used,
          .wasted_gib_hours = has_flag(kWasted) ? reserved - used : 0,
          .core_hours = core_hours,
          .timed_core_hours = has_flag(kHasCpuTime) ? core_hours : 0,
          .cpu_hours = has_flag(kHasCpuTime) ? cpu_hours : 0,
          .lost_hours = has_flag(kKilled) ? hours : 0,
          .issues = issues};
}

constexpr std::string_view kRunStartMsSql = "last_seen * 1000 - coalesce(elapsed_ms, 0)";

std::int64_t to_epoch_seconds(Timestamp time) { return time.time_since_epoch().count(); }

std::string make_group_clause(size_t column_count) {
  std::string sql;
  for (size_t ordinal = 1; ordinal <= column_count; ++ordinal)
    sql += fmt("{} {}", ordinal == 1 ? "GROUP BY" : ",", ordinal);
  return sql;
}

// The condition that a run crosses one of `edges`, or a bound of `scope`.
std::string make_split_condition(const Scope& scope, std::span<const Timestamp> edges) {
  std::string sql = "FALSE";
  if (!edges.empty()) sql += fmt(" OR {} < period_start * 1000", kRunStartMsSql);
  if (scope.since) sql += fmt(" OR {} < {}", kRunStartMsSql, to_epoch_seconds(*scope.since) * 1000);
  if (scope.until) sql += fmt(" OR last_seen >= {}", to_epoch_seconds(*scope.until));
  return sql;
}

// A run that must be split is grouped only with runs that have the same end and length. Most runs
// are within one period, so this costs less than to repeat each row for each period in SQL.
std::string make_subtotal_sql(const Engine& engine, const Scope& scope,
                              std::span<const std::string> columns,
                              std::span<const Timestamp> edges, std::string_view condition) {
  std::vector<std::string> groups(columns.begin(), columns.end());
  if (!edges.empty()) groups.emplace_back("period_start");
  if (!edges.empty() || scope.since || scope.until) {
    for (const char* column : {"last_seen", "elapsed_ms"})
      groups.push_back(fmt("CASE WHEN {} THEN {} END", make_split_condition(scope, edges), column));
  }
  groups.emplace_back(engine.is_site_wide ? "coalesce(nullif(site_standing, 0), standing)"
                                          : "standing");
  return fmt(
      "SELECT {}, {}, {} FROM (SELECT *, {} AS period_start FROM {} WHERE {} AND {}) AS runs {}",
      join(groups, ", "), fmt(kSumsSql, engine.is_site_wide ? kSitePeakSql : "need_bytes"),
      fmt(kGpuSumsSql, engine.is_site_wide ? kSiteIdleGpusSql : "idle_milligpus"),
      edges.empty() ? "0" : make_period_start_sql("last_seen", edges),
      get_timed_jobs_sql(engine, scope), make_overlap_condition(scope), condition,
      make_group_clause(groups.size()));
}

}  // namespace

std::string get_jobs_sql(const Engine& engine, const Scope& scope) {
  return engine.get_jobs_table(find_single_user(scope));
}

std::string get_timed_jobs_sql(const Engine& engine, const Scope& scope) {
  return fmt(
      "(SELECT *, CAST(elapsed_ms AS DOUBLE) AS ms, {} AS reserved_bytes, {} AS reserved_cores "
      "FROM {}) AS timed",
      kReservedBytesSql, kReservedCoresSql, get_jobs_sql(engine, scope));
}

std::string make_overlap_condition(const Scope& scope) {
  Scope open_ended = scope;
  open_ended.until.reset();
  std::string sql = make_scope_condition(open_ended);
  if (scope.until)
    sql += fmt(" AND {} < {}", kRunStartMsSql, to_epoch_seconds(*scope.until) * 1000);
  return sql;
}

// Neither argument of least or greatest may be null: the engines treat that differently.
std::string make_overlap_ms_sql(const Scope& scope) {
  if (!scope.since && !scope.until) return "coalesce(ms, 0e0)";
  std::string start(kRunStartMsSql);
  std::string end = "last_seen * 1000";
  if (scope.since) start = fmt("greatest({}, {})", start, to_epoch_seconds(*scope.since) * 1000);
  if (scope.until) end = fmt("least({}, {})", end, to_epoch_seconds(*scope.until) * 1000);
  return fmt("CAST({} - ({}) AS DOUBLE)", end, start);
}

Scope replace_period(Scope scope, std::optional<Period> period) {
  scope.since = period ? std::optional(period->since) : std::nullopt;
  scope.until = period ? std::optional(period->until) : std::nullopt;
  return scope;
}

std::vector<std::string> get_group_columns(Grouping by) {
  if (by == Grouping::org) return {"user_name", "account", "group_name"};
  constexpr std::array kColumns{"user_name", "group_name", "account", "queue",
                                "cluster",   "name",       "hosts"};
  return {kColumns[std::to_underlying(by)]};
}

Result<> for_each_subtotal(Engine& engine, const Scope& scope, std::span<const std::string> columns,
                           std::span<const Timestamp> edges,
                           std::function_ref<void(const Subtotal&)> on_subtotal,
                           std::string_view condition) {
  const Period bounds{scope.since.value_or(Timestamp::min()),
                      scope.until.value_or(Timestamp::max())};
  Subtotal subtotal{.keys = std::vector<std::string>(columns.size())};
  const auto on_row = [&](const SqlRow& row) {
    CellReader cells(row);
    for (std::string& key : subtotal.keys) key = cells.read_text();
    if (!edges.empty()) subtotal.start = cells.read_time();
    const bool may_split = !edges.empty() || scope.since || scope.until;
    const auto end = may_split ? cells.read_time() : std::nullopt;
    const std::chrono::milliseconds elapsed(may_split ? cells.read_integer() : 0);
    UsageTotals usage = read_usage_totals(cells);
    add_gpu_sums(cells, usage);
    const auto emit_part = [&](const RunPart& part) {
      subtotal.start = part.period_start;
      subtotal.usage = {};
      if (part.has_end)
        subtotal.usage.add(usage, part.share);
      else
        subtotal.usage.add_hours(usage, part.share);
      if (part.has_end || !usage.is_empty()) on_subtotal(subtotal);
    };
    if (end)
      split_run(*end, elapsed, bounds, edges, emit_part);
    else
      emit_part({subtotal.start, 1, true});
  };
  return engine.query(make_subtotal_sql(engine, scope, columns, edges, condition),
                      {.on_row = on_row});
}

Result<std::vector<GroupSpan>> query_group_spans(Engine& engine,
                                                 std::span<const std::string> columns,
                                                 const Scope& scope, std::string_view condition) {
  using std::chrono::milliseconds;
  std::vector<GroupSpan> spans;
  const auto on_row = [&](const SqlRow& row) {
    CellReader cells(row);
    std::vector<std::string> keys(columns.size());
    for (std::string& key : keys) key = cells.read_text();
    const milliseconds first_start(cells.read_integer());
    const auto last_end = cells.read_time();
    if (!last_end) return;
    const Timestamp since =
        compute_run_start(*last_end, last_end->time_since_epoch() - first_start);
    spans.push_back({std::move(keys),
                     {since, *last_end + std::chrono::seconds(1)},
                     milliseconds(cells.read_integer())});
  };
  std::vector<std::string> selected(columns.begin(), columns.end());
  selected.push_back(fmt("min({}), max(last_seen), max(elapsed_ms)", kRunStartMsSql));
  const std::string sql =
      fmt("SELECT {} FROM {} WHERE {} AND {} {}", join(selected, ", "), get_jobs_sql(engine, scope),
          make_scope_condition(scope), condition, make_group_clause(columns.size()));
  return engine.query(sql, {.on_row = on_row}).transform([&] { return std::move(spans); });
}

Scope narrow_period(Scope scope, std::optional<Period> span) {
  if (!span) return replace_period(std::move(scope), {});
  scope.since = std::max(scope.since.value_or(span->since), span->since);
  scope.until = std::min(scope.until.value_or(span->until), span->until);
  return scope.since < scope.until ? scope : replace_period(scope, {});
}

Result<Scope> query_time_span(Engine& engine, const Scope& scope) {
  Scope open_ended = scope;
  open_ended.until.reset();
  return query_group_spans(engine, {}, open_ended)
      .transform([&](const std::vector<GroupSpan>& spans) {
        return narrow_period(scope, spans.empty() ? std::nullopt : std::optional(spans[0].period));
      });
}

}  // namespace jobfit
