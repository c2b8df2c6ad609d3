#pragma once

// One level of the dashboard's drill-down: a time series and a table.

#include "query/report/daily_totals_cache.hpp"

namespace jobfit {

// Consecutive periods, with a length that gives a chart a few dozen points.
struct Calendar {
  std::string_view step = "day";  // Or hour, week or month.
  std::vector<Timestamp> edges;

  static Result<Calendar> create(Timestamp since, Timestamp until);

  size_t size() const { return std::max<size_t>(edges.size(), 1) - 1; }
  std::optional<size_t> find_period(std::optional<Timestamp> time) const;
};

struct BreakdownSpec {
  Scope scope;
  Scope store_span;  // Only `since` and `until` are used.
  // Defaults to the first level below the scope that has several rows: unit, account, group, user,
  // or else job name.
  std::optional<Grouping> by;
  std::shared_ptr<const Organisation> organisation;
  std::string unit;  // With Grouping::org, the rows are its children.
};

struct Breakdown {
  Grouping by{};
  std::string unit;  // With Grouping::org, the parent of the rows.
  std::optional<Timestamp> since;
  std::optional<Timestamp> until;
  Calendar calendar;
  UsageTotals total;
  std::optional<Period> previous_period;   // Absent if the scope has no `since`.
  std::optional<UsageTotals> previous;     // Absent if the store does not cover previous_period.
  std::optional<Timestamp> records_since;  // The start of the store's first job.
  std::vector<UsageTotals> series;
  std::vector<ReportRow> rows;  // Most waste first.
};

Result<Breakdown> query_breakdown(Engine& engine, const DailyTotalsCache& cache,
                                  const BreakdownSpec& spec);

}  // namespace jobfit
