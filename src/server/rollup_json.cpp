#include "server/rollup_json.hpp"

#include <ranges>

#include "analysis/sizing/resource_sizing.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "render/page.hpp"
#include "render/report_changes.hpp"
#include "render/report_resources.hpp"
#include "services/report/report.hpp"

namespace jobfit::server {
namespace {

constexpr size_t kMaxRowCount = 5000;
constexpr size_t kMaxSavingUserCount = 5;

std::int64_t to_epoch_seconds(Timestamp time) { return time.time_since_epoch().count(); }

Json serialize_usage(const UsageTotals& usage) {
  const auto get_issue_count = [&](ResourceIssue issue) {
    return usage.get_issue(issue).job_count;
  };
  return {{"jobs", usage.job_count},
          {"reserved_gib_hours", usage.get_known_reserved()},
          {"used_gib_hours", usage.get_known_used()},
          {"wasted_gib_hours", usage.get_known_waste()},
          {"unknown_peak_gib_hours", usage.unknown_peak_gib_hours},
          {"memory_efficiency", usage.memory_efficiency()},
          {"core_efficiency", usage.core_efficiency()},
          {"gpu_efficiency", usage.gpu_efficiency()},
          {"memory_kills", usage.memory_kill_count},
          {"lost_hours", usage.lost_hours},
          {"overruns", usage.overrun_count},
          {"cpu_overuse_jobs", get_issue_count(ResourceIssue::cpu_overuse)},
          {"timeouts", get_issue_count(ResourceIssue::timeout)}};
}

Json serialize_total(const UsageTotals& usage) {
  const auto get_fraction = [](double part, double whole) {
    return whole > 0 ? Json(part / whole) : Json();
  };
  Json json = serialize_usage(usage);
  json.update({{"is_empty", usage.is_empty()},
               {"is_fully_judged", usage.is_fully_judged()},
               {"judged_jobs", usage.judged_count},
               {"judged_fraction", usage.compute_judged_fraction()},
               {"core_hours", usage.get_known_core_hours()},
               {"idle_core_hours", usage.compute_idle_core_hours()},
               {"timed_core_fraction", get_fraction(usage.timed_core_hours, usage.core_hours)},
               {"timeout_core_hours", usage.get_issue(ResourceIssue::timeout).core_hours},
               {"gpu_hours", usage.gpu_hours},
               {"timed_gpu_fraction", get_fraction(usage.timed_gpu_hours, usage.gpu_hours)}});
  return json;
}

// As percentages of the maximum, which is enough precision for a sparkline.
Json serialize_trend(const std::vector<double>& trend) {
  Json points = Json::array();
  const double max_value = trend.empty() ? 0 : std::ranges::max(trend);
  for (const double value : trend)
    points.push_back(max_value > 0 ? std::lround(value / max_value * 100) : 0);
  return points;
}

Json serialize_row(const ReportRow& row) {
  Json json = serialize_usage(row.usage);
  json["key"] = row.key;
  json["trend"] = serialize_trend(row.trend);
  if (row.start) json["start"] = to_epoch_seconds(*row.start);
  if (row.previous) json["previous_wasted_gib_hours"] = row.previous->get_known_waste();
  return json;
}

bool has_overuse(const ReportRow& row) {
  return !row.key.empty() && (row.usage.overrun_count > 0 ||
                              row.usage.get_issue(ResourceIssue::cpu_overuse).job_count > 0);
}

// `all_rows` replace the rows of `breakdown`. Of them, only `shown_rows` are serialized.
std::string serialize_breakdown(const Breakdown& breakdown, std::span<const ReportRow> all_rows,
                                std::span<const ReportRow* const> shown_rows,
                                const Config& config) {
  Json series = Json::array();
  for (const auto& [start, usage] : std::views::zip(breakdown.calendar.edges, breakdown.series)) {
    series.emplace_back(serialize_usage(usage))["start"] = to_epoch_seconds(start);
  }
  Json rows = Json::array();
  for (const ReportRow* row : shown_rows) rows.push_back(serialize_row(*row));
  const auto& previous_period = breakdown.previous_period;
  return serialize_json(
      {{"by", breakdown.by == Grouping::org ? "unit" : get_enum_name(breakdown.by)},
       {"others_unit", make_others_unit(breakdown.unit)},
       {"step", breakdown.calendar.step},
       {"since", breakdown.since.transform(to_epoch_seconds)},
       {"until", breakdown.until.transform(to_epoch_seconds)},
       {"total", serialize_total(breakdown.total)},
       {"wasted_cost", Prices::load(config).compute_wasted_cost(breakdown.total)},
       {"before", breakdown.previous ? serialize_total(*breakdown.previous) : Json()},
       {"before_period", previous_period ? Json{{"since", to_epoch_seconds(previous_period->since)},
                                                {"until", to_epoch_seconds(previous_period->until)}}
                                         : Json()},
       {"is_before_recorded", previous_period && breakdown.records_since &&
                                  is_period_recorded(*previous_period, *breakdown.records_since)},
       {"records_since", breakdown.records_since.transform(to_epoch_seconds)},
       {"series", std::move(series)},
       {"rows", std::move(rows)},
       {"rows_left_out", all_rows.size() - shown_rows.size()},
       {"rows_with_overuse", std::ranges::count_if(all_rows, has_overuse)}},
      -1);
}

Json serialize_saving(const Saving& saving, const Config& config) {
  const auto if_memory_changes = [&](Json value) {
    return saving.has_memory_change ? std::move(value) : Json();
  };
  return {{"user", saving.user},
          {"name", saving.name},
          {"jobs", saving.job_count},
          {"cores", saving.memory_request.cores},
          {"nodes", saving.memory_request.nodes},
          {"requested_bytes", get_known_size(saving.request)},
          {"peak_bytes", get_known_size(saving.peak)},
          {"suggested_bytes", if_memory_changes(saving.memory_request.request)},
          {"freed_gib_hours", if_memory_changes(saving.freed_gib_hours)},
          {"directive",
           if_memory_changes(saving.scheduler ? Json(format_recommended_request(saving, config))
                                              : Json())},
          {"directives", list_saving_directives(saving, config)},
          {"freed_core_hours", saving.freed_core_hours},
          {"reason", make_nullable_json(describe_changes(saving.changes))},
          {"caveat", make_nullable_json(saving.caveat)},
          {"user_changes", if_memory_changes(saving.user_change_count)},
          {"user_freed_gib_hours", if_memory_changes(saving.user_freed_gib_hours)}};
}

std::string serialize_savings(std::span<const Saving> savings, const Config& config) {
  Json changes = Json::array();
  for (const Saving& saving : savings) changes.push_back(serialize_saving(saving, config));
  return serialize_json(changes, -1);
}

}  // namespace

Result<std::string> query_rollup_json(Engine& engine, const DailyTotalsCache& cache,
                                      const BreakdownSpec& spec, const Config& config) {
  return query_breakdown(engine, cache, spec).transform([&](const Breakdown& breakdown) {
    std::vector<const ReportRow*> rows;
    for (const ReportRow& row : breakdown.rows | std::views::take(kMaxRowCount))
      rows.push_back(&row);
    return serialize_breakdown(breakdown, breakdown.rows, rows, config);
  });
}

Result<std::string> query_savings_json(const StoreReader::Source& source, Scope scope,
                                       const Path& store, const Config& config) {
  if (get_savings_window_start(
          {.since = scope.since, .until = scope.until ? scope.until : source.store_span.until})) {
    const auto span = source.totals.query_time_span(source.engine, scope);
    if (!span) return propagate_error(span);
    scope.since = std::max(scope.since, get_savings_window_start(*span));
  }
  RequestAdvisor advisor(store, config);
  return find_savings_by_user(source.engine, scope, advisor, kMaxSavingUserCount, source.histories)
      .transform([&](const auto& savings) { return serialize_savings(savings, config); });
}

Result<std::string> render_report_html(const Path& store, const ReportView& view) {
  const auto& [report, spec, config, max_row_count] = view;
  const Scope& scope = spec.scope;
  std::vector filters{scope.cluster, scope.queue, scope.account,
                      scope.group,   scope.user,  scope.name};
  std::erase(filters, "");
  auto breakdown = make_report_series(store, config, spec, report);
  if (!breakdown) return propagate_error(breakdown);
  breakdown->by = spec.by;
  if (spec.with_rows) breakdown->total = report.total.usage;
  breakdown->previous_period = report.previous_period;
  breakdown->previous =
      report.total.previous ? std::optional(*report.total.previous) : std::nullopt;
  breakdown->records_since = report.records_since;
  return render_page(fmt(R"({{"rollup":{},"changes":{},"filters":{}}})",
                         serialize_breakdown(*breakdown, report.rows, view.select_rows(), config),
                         serialize_savings(report.savings, config),
                         serialize_json(join(filters, ", "))));
}

}  // namespace jobfit::server
