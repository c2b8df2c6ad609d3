#include <ranges>

#include "base/json.hpp"
#include "render/report_impact.hpp"

namespace jobfit {
namespace {

// Rounds away the digits that depend on the engine's summation order. Adding 0 turns -0 into 0.
Json serialize_real(std::optional<double> value) {
  return value.transform([](double number) { return std::round(number * 1e4) / 1e4 + 0; });
}

Json serialize_time(std::optional<Timestamp> time) { return time.transform(format_utc_time); }

Json serialize_row(const AdviceOutcome& outcome) {
  const auto serialize_freed = [&](AdvisedResource resource) {
    return outcome.resource == resource ? serialize_real(outcome.freed_hours) : Json();
  };
  return {{"user", outcome.user},
          {"name", outcome.name},
          {"advice_time", serialize_time(outcome.time)},
          {"resource", outcome.resource},
          {"previous_value", outcome.previous_value},
          {"suggested_value", outcome.suggested_value},
          {"latest_value", outcome.latest_value},
          {"status", outcome.status},
          {"runs", outcome.run_count},
          {"following_runs", outcome.following_count},
          {"freed_gib_hours", serialize_freed(AdvisedResource::memory)},
          {"freed_core_hours", serialize_freed(AdvisedResource::cores)},
          {"kills", outcome.kill_count},
          {"killed_job_id", make_nullable_json(outcome.killed_job_id)}};
}

Json serialize_row(const CausedKill& kill) {
  return {{"job_id", kill.job_id},
          {"cluster", make_nullable_json(kill.cluster)},
          {"user", make_nullable_json(kill.user)},
          {"name", make_nullable_json(kill.name)},
          {"start_time", serialize_time(kill.start)},
          {"end_time", serialize_time(kill.end)},
          {"original_requested_bytes", kill.original_request},
          {"requested_bytes", kill.request},
          {"cause", kill.is_host_shortage ? "host_out_of_memory" : "lowered_limit"},
          {"lost_hours", serialize_real(kill.lost_hours)}};
}

template <class Row>
Json serialize_rows(const std::vector<Row>& rows, size_t max_count) {
  Json list = Json::array();
  for (const Row& row : rows | std::views::take(std::min(max_count, rows.size())))
    list.push_back(serialize_row(row));
  return list;
}

Json serialize_wasted_share(const UsageTotals& usage) {
  return serialize_real(usage.memory_efficiency().transform([](double used) { return 1 - used; }));
}

void add_usage(Json& json, std::string_view prefix, const UsageTotals& usage) {
  const bool is_known = usage.memory_efficiency().has_value();
  json[fmt("{}_jobs", prefix)] = usage.job_count;
  json[fmt("{}_wasted_gib_hours", prefix)] =
      is_known ? serialize_real(usage.wasted_gib_hours) : Json();
  json[fmt("{}_wasted_share", prefix)] = serialize_wasted_share(usage);
  json[fmt("{}_memory_kills", prefix)] = usage.memory_kill_count;
}

Json serialize_cohort(std::string_view name, const Cohort& cohort) {
  Json json{{"cohort", name}, {"users", cohort.users.size()}};
  add_usage(json, "before", cohort.before);
  add_usage(json, "after", cohort.after);
  return json;
}

Json serialize_period(Timestamp start, const UsageTotals& recipients, const UsageTotals& others) {
  Json json{{"start_time", serialize_time(start)}};
  add_usage(json, "recipients", recipients);
  add_usage(json, "others", others);
  return json;
}

Json serialize_trend(const Impact& impact) {
  Json periods = Json::array();
  for (const auto& [start, recipients, others] :
       std::views::zip(impact.calendar.edges, impact.recipients.series, impact.others.series)) {
    periods.push_back(serialize_period(start, recipients, others));
  }
  return periods;
}

Json serialize_mail_totals(const Impact& impact) {
  const AdoptionTotals& totals = impact.adoption;
  return {{"first_mail_time", serialize_time(impact.first_mail_time)},
          {"baseline_days", kBaselineLength.count()},
          {"advised", totals.advice_count},
          {"tested", totals.advice_count - totals.not_run_count},
          {"adopted", totals.adopted_count},
          {"not_run", totals.not_run_count},
          {"freed_gib_hours", serialize_real(totals.freed_gib_hours)},
          {"freed_core_hours", serialize_real(totals.freed_core_hours)},
          {"kills", totals.kill_count}};
}

Json serialize_applied_changes(const AppliedChanges& changes) {
  const auto serialize_hours = [&](double hours) {
    return changes.has_hours ? serialize_real(hours) : Json();
  };
  return {{"jobs", changes.lowered_count + changes.raised_count},
          {"lowered_jobs", changes.lowered_count},
          {"raised_jobs", changes.raised_count},
          {"unknown_time_jobs", changes.unknown_time_count},
          {"saved_gib_hours", serialize_hours(changes.saved_gib_hours)},
          {"added_gib_hours", serialize_hours(changes.added_gib_hours)},
          {"lost_gib_hours", serialize_hours(changes.lost_gib_hours)},
          {"net_gib_hours", serialize_hours(changes.compute_net_gib_hours())},
          {"kills", changes.kill_count},
          {"lost_hours", serialize_hours(changes.lost_hours)}};
}

Json serialize_tables(const Impact& impact, size_t max_row_count) {
  return {{"since", serialize_time(impact.since)},
          {"until", serialize_time(impact.until)},
          {"step", impact.calendar.step},
          {"mail", serialize_mail_totals(impact)},
          {"advice", serialize_rows(impact.outcomes, max_row_count)},
          {"cohorts", impact.first_mail_time
                          ? Json::array({serialize_cohort("recipients", impact.recipients),
                                         serialize_cohort("others", impact.others)})
                          : Json::array()},
          {"trend", serialize_trend(impact)},
          {"take_over", serialize_applied_changes(impact.applied)},
          {"kills", serialize_rows(impact.applied.kills, max_row_count)}};
}

// Its keys are the header of a table that may have no rows.
Json make_empty_row(ImpactTable table) {
  return std::array{serialize_row(AdviceOutcome()), serialize_mail_totals({}),
                    serialize_cohort("", {}),       serialize_period({}, {}, {}),
                    serialize_applied_changes({}),  serialize_row(CausedKill())}
      .at(std::to_underlying(table));
}

Cell make_cell(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  if (value.is_number_integer()) return value.get<std::int64_t>();
  return value.is_number() ? Cell(value.get<double>()) : Cell();
}

}  // namespace

std::string serialize_impact(const Impact& impact, size_t max_row_count, int indent) {
  return serialize_json(serialize_tables(impact, max_row_count), indent);
}

void print_impact_table(const Impact& impact, ImpactTable table, size_t max_row_count,
                        Format format) {
  const Json header = make_empty_row(table);
  std::vector<Column> columns;
  for (const auto& field : header.items()) columns.push_back({field.key()});
  Json rows = serialize_tables(impact, max_row_count).at(get_enum_name(table));
  if (rows.is_object()) rows = Json::array({rows});
  Table output(std::move(columns), format);
  for (const Json& row : rows) {
    std::vector<Cell> cells;
    for (const Json& value : row) cells.push_back(make_cell(value));
    output.add_row(std::move(cells));
  }
  output.finish();
}

}  // namespace jobfit
