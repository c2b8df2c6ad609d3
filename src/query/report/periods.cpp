#include "query/report/periods.hpp"

#include "base/local_time.hpp"

namespace jobfit {
namespace {

using namespace std::chrono;

local_days get_first_day(local_days day, Step step) {
  if (step == Step::week) return day - (weekday(day) - Monday);
  if (step == Step::month) return day - (year_month_day(day).day() - 1d);
  return day;
}

local_days get_local_day(Timestamp time, const TimeZone& zone) {
  return local_days(floor<days>(time + zone.get_utc_offset(time)).time_since_epoch());
}

Timestamp compute_previous_start(Period period, const TimeZone& zone) {
  const local_days first_day = get_local_day(period.since, zone);
  const local_days end_day = get_local_day(period.until, zone);
  if (zone.to_timestamp({first_day}) != period.since ||
      zone.to_timestamp({end_day}) != period.until) {
    return period.since - (period.until - period.since);
  }
  const year_month_day first(first_day);
  const year_month_day end(end_day);
  if (first.day() != 1d || end.day() != 1d)
    return zone.to_timestamp({first_day - (end_day - first_day)});
  const months month_count = end.year() / end.month() - first.year() / first.month();
  return zone.to_timestamp({local_days(first - month_count)});
}

Seconds limit_run_time(Timestamp end, Seconds elapsed) {
  return std::max(std::min<Seconds>(elapsed, end.time_since_epoch()), Seconds());
}

}  // namespace

Result<std::vector<Timestamp>> compute_period_edges(Timestamp since, Timestamp until, Step step,
                                                    const TimeZone& zone) {
  constexpr years kMaxSpan(100);
  if (until - since > kMaxSpan) {
    return make_error("the jobs span more than {} years: give --since and --until",
                      kMaxSpan.count());
  }
  constexpr std::array kMaxStepLengths{days(1), days(7), days(31)};
  const local_days start_day = get_local_day(since, zone);
  std::vector<Timestamp> edges;
  for (local_days day = get_first_day(get_first_day(start_day, step) - days(1), step);
       edges.size() < 3 || edges.back() < until;
       day = get_first_day(day + kMaxStepLengths[std::to_underlying(step)], step)) {
    const Timestamp edge = zone.to_timestamp({day});
    if (edges.empty() || edge > edges.back()) edges.push_back(edge);  // A zone may skip a day.
  }
  return edges;
}

Period merge_periods(std::optional<Period> first, Period second) {
  if (!first) return second;
  return {std::min(first->since, second.since), std::max(first->until, second.until)};
}

Period find_day(Timestamp time, const TimeZone& zone) {
  const local_days day = get_local_day(time, zone);
  return {zone.to_timestamp({day}), zone.to_timestamp({day + days(1)})};
}

Period compute_previous_period(Period period, Timestamp current_time, const TimeZone& zone) {
  Period previous{compute_previous_start(period, zone), period.since};
  if (period.since < current_time && current_time < period.until)
    previous.until = std::min(previous.until, previous.since + (current_time - period.since));
  return previous;
}

bool is_period_recorded(Period period, Timestamp first_time) {
  constexpr int kToleranceDivisor =
      30;  // The first job of a month may start late on its first day.
  return first_time <= period.since + (period.until - period.since) / kToleranceDivisor;
}

Timestamp compute_run_start(Timestamp end, Seconds elapsed) {
  return end - ceil<seconds>(limit_run_time(end, elapsed));
}

void split_run(Timestamp end, Seconds elapsed, Period bounds, std::span<const Timestamp> edges,
               std::function_ref<void(const RunPart&)> visit) {
  const Timestamp start = compute_run_start(end, elapsed);
  const Seconds run_time = limit_run_time(end, elapsed);
  const auto visit_period = [&](Period period, std::optional<Timestamp> period_start) {
    const auto get_time_left = [&](Timestamp time) {
      return std::min<Seconds>(end - std::clamp(time, start, end), run_time);
    };
    const Seconds overlap = get_time_left(period.since) - get_time_left(period.until);
    const bool has_end = period.since <= end && end < period.until;
    if (overlap > Seconds() || has_end)
      visit({period_start, run_time > Seconds() ? overlap / run_time : 1, has_end});
  };
  if (edges.empty()) return visit_period(bounds, std::nullopt);
  for (auto edge = std::ranges::upper_bound(edges.subspan(1), std::max(start, bounds.since));
       edge != edges.end() && edge[-1] <= end && edge[-1] < bounds.until; ++edge) {
    visit_period({std::max(edge[-1], bounds.since), std::min(*edge, bounds.until)}, edge[-1]);
  }
}

std::string make_period_start_sql(std::string_view column, std::span<const Timestamp> edges) {
  const auto get_edge = [&](size_t index) { return edges[index].time_since_epoch().count(); };
  std::string sql = "CASE";
  for (size_t first = 0, end = 1; end < edges.size(); first = end++) {
    const auto length = get_edge(end) - get_edge(first);
    while (end + 1 < edges.size() && get_edge(end + 1) - get_edge(end) == length) ++end;
    sql += fmt(" WHEN {} < {} THEN ", column, get_edge(end));
    sql += end == first + 1 ? fmt("CAST({} AS BIGINT)", get_edge(first))
                            : fmt("{0} - ({0} - ({1})) % {2}", column, get_edge(first), length);
  }
  return sql + " END";
}

}  // namespace jobfit
