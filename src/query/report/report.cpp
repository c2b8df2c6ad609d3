#include "query/report/report.hpp"

#include <deque>
#include <flat_map>

#include "base/local_time.hpp"
#include "base/text.hpp"
#include "model/host_names.hpp"
#include "query/report/daily_totals_cache.hpp"
#include "query/report/natural_order.hpp"
#include "query/report/savings.hpp"

namespace jobfit {
namespace {

using namespace std::chrono_literals;

// The rows to which a subtotal is added, and the fraction of its hours that each receives.
struct RowKeys {
  std::vector<std::string> keys;
  double share = 1;
};

RowKeys get_row_keys(const std::vector<std::string>& values, const ReportSpec& spec) {
  if (spec.by == Grouping::org) {
    const std::string unit = spec.organisation.find_unit(values[0], values[1], values[2]);
    RowKeys row_keys{{unit}};
    for (size_t i = 0; i < unit.size(); ++i) {
      if (unit[i] == '/') row_keys.keys.push_back(unit.substr(0, i));
    }
    return row_keys;
  }
  if (spec.by == Grouping::host) {
    auto hosts = expand_hosts(values[0]);
    const auto count = static_cast<double>(hosts.size());
    if (count > 0) return {std::move(hosts), 1 / count};
  }
  return {values};
}

// The periods of a report. Those before `first_reported` are used only for comparison.
struct ReportPeriods {
  Scope scope;
  std::vector<Timestamp> edges;
  size_t first_reported = 0;
};

// Equal parts that end with `period`. Those of a long period are whole days, which can be cached.
Result<std::vector<Timestamp>> compute_trend_edges(Period period, size_t max_part_count) {
  const auto part_count = static_cast<std::int64_t>(max_part_count);
  const auto length = period.until - period.since;
  std::vector<Timestamp> edges;
  if (length < std::chrono::days(part_count)) {
    const auto part_length = (length + (part_count - 1) * 1s) / part_count;
    for (std::int64_t i = 0; i <= part_count; ++i) edges.push_back(period.since + i * part_length);
    return edges;
  }
  const auto days = compute_period_edges(period.since, period.until, Step::day, TimeZone());
  if (!days) return days;
  const std::int64_t day_count = std::ssize(*days) - 2;
  const std::int64_t stride = (day_count + part_count - 1) / part_count;
  for (std::int64_t day = day_count; day > 0; day -= stride) edges.push_back((*days)[day + 1]);
  edges.push_back((*days)[1]);
  std::ranges::reverse(edges);
  return edges;
}

Result<ReportPeriods> compute_periods(const ReportSpec& spec, const Report& report) {
  ReportPeriods periods{spec.scope};
  if (!report.since || !report.until || report.since >= report.until ||
      (!spec.step && spec.trend_points == 0)) {
    return periods;
  }
  auto edges = spec.step
                   ? compute_period_edges(*report.since, *report.until, *spec.step, TimeZone())
                   : compute_trend_edges({*report.since, *report.until}, spec.trend_points);
  if (!edges) return propagate_error(edges);
  periods.edges = std::move(*edges);
  if (spec.step) periods.first_reported = 1;
  // Compare only whole periods.
  if (spec.step && spec.compare) periods.scope.since = periods.edges.front();
  return periods;
}

// Aggregates subtotals into rows.
class ReportBuilder {
 public:
  ReportBuilder(const ReportSpec& spec, const ReportPeriods& periods)
      : spec_(spec), periods_(periods) {}

  void add(const Subtotal& subtotal) {
    const std::optional<size_t> period = subtotal.start.transform([&](Timestamp start) {
      return std::ranges::lower_bound(periods_.edges, start) - periods_.edges.begin();
    });
    add_to_row(total_, period, subtotal.usage, 1);
    select_keys(subtotal.keys);
    for (KeyEntry* key : selected_keys_) {
      if (spec_.step) {
        add_to_period_rows(*key, period, subtotal.usage);
      } else {
        add_to_row(get_row(*key, {}), period, subtotal.usage, share_);
      }
    }
  }

  void add_previous(const Subtotal& subtotal) {
    total_.previous->add(subtotal.usage);
    select_keys(subtotal.keys);
    for (KeyEntry* key : selected_keys_) get_row(*key, {}).previous->add(subtotal.usage, share_);
  }

  void finish(Report& report) {
    size_t row_count = 0;
    for (const auto& rows : rows_by_period_) row_count += rows.size();
    report.rows.reserve(row_count);
    for (auto [index, rows] : std::views::enumerate(rows_by_period_)) {
      std::vector<std::pair<SortKey, ReportRow*>> ranked;
      ranked.reserve(rows.size());
      for (ReportRow& row : rows) ranked.emplace_back(make_sort_key(row, index), &row);
      std::ranges::sort(ranked, {}, &std::pair<SortKey, ReportRow*>::first);
      for (const auto& [sort_key, row] : ranked) report.rows.push_back(std::move(*row));
    }
    report.total = std::move(total_);
    if (spec_.step) report.total.previous.reset();
  }

 private:
  // A key, and its row for each index of rows_by_period_ that has one.
  using KeyEntry = std::pair<const std::string, std::flat_map<size_t, ReportRow*>>;

  // Sorts by descending waste, with the children of a unit directly after it.
  using SortKey = std::vector<std::pair<std::array<float, 3>, NaturalOrder>>;

  SortKey make_sort_key(const ReportRow& row, size_t period_index) const {
    SortKey sort_key;
    for (size_t i = 0; spec_.by == Grouping::org && i < row.key.size(); ++i) {
      if (row.key[i] != '/') continue;
      const ReportRow& ancestor = *rows_by_key_.at(row.key.substr(0, i)).at(period_index);
      sort_key.emplace_back(make_waste_rank(ancestor.usage), NaturalOrder{ancestor.key});
    }
    sort_key.emplace_back(make_waste_rank(row.usage), NaturalOrder{row.key});
    return sort_key;
  }

  // Cached subtotals come in runs with equal `values`.
  void select_keys(const std::vector<std::string>& values) {
    if (values == last_values_) return;
    last_values_ = values;
    const RowKeys row_keys = get_row_keys(values, spec_);
    share_ = row_keys.share;
    selected_keys_.clear();
    for (const std::string& key : row_keys.keys)
      selected_keys_.push_back(&*rows_by_key_.try_emplace(key).first);
  }

  ReportRow make_empty_row(bool has_trend) const {
    const size_t trend_size = !has_trend || periods_.edges.empty()
                                  ? 0
                                  : periods_.edges.size() - 1 - periods_.first_reported;
    return {.previous = spec_.compare ? std::make_shared<UsageTotals>() : nullptr,
            .trend = std::vector<double>(trend_size)};
  }

  ReportRow& get_row(KeyEntry& key, std::optional<size_t> period) {
    const size_t index = period ? *period + 1 : 0;
    ReportRow*& row = key.second[index];
    if (row == nullptr) {
      row = &rows_by_period_.at(index).emplace_back(make_empty_row(!spec_.step));
      row->key = key.first;
      if (period) row->start = periods_.edges[*period];
    }
    return *row;
  }

  void add_to_row(ReportRow& row, std::optional<size_t> period, const UsageTotals& usage,
                  double share) const {
    if (period && period < periods_.first_reported) return;
    row.usage.add(usage, share);
    if (period) row.trend.at(*period - periods_.first_reported) += usage.wasted_gib_hours * share;
  }

  void add_to_period_rows(KeyEntry& key, std::optional<size_t> period, const UsageTotals& usage) {
    if (!period || period >= periods_.first_reported) get_row(key, period).usage.add(usage, share_);
    if (spec_.compare && period && *period + 2 < periods_.edges.size())
      get_row(key, *period + 1).previous->add(usage, share_);
  }

  const ReportSpec& spec_;
  const ReportPeriods& periods_;
  ReportRow total_ = make_empty_row(true);
  // Index 0 has the rows without a period.
  std::vector<std::deque<ReportRow>> rows_by_period_{periods_.edges.size() + 1};
  std::unordered_map<std::string, KeyEntry::second_type> rows_by_key_;
  std::vector<std::string> last_values_;
  std::vector<KeyEntry*> selected_keys_;  // For `last_values_`, as is `share_`.
  double share_ = 1;
};

Result<> add_rows(Engine& engine, const DailyTotalsCache& cache, const ReportSpec& spec,
                  Report& report) {
  const auto periods = compute_periods(spec, report);
  if (!periods) return propagate_error(periods);
  ReportBuilder builder(spec, *periods);
  const std::vector<std::string> columns = get_group_columns(spec.by);
  Result<> result = cache.for_each_subtotal(engine, periods->scope, columns, periods->edges,
                                            std::bind_front(&ReportBuilder::add, &builder));
  if (result && report.previous_period) {
    result =
        cache.for_each_subtotal(engine, replace_period(spec.scope, report.previous_period), columns,
                                {}, std::bind_front(&ReportBuilder::add_previous, &builder));
  }
  return result.transform([&] { builder.finish(report); });
}

}  // namespace

// Engines sum in different orders, so the precision is reduced to hide rounding errors.
std::array<float, 3> make_waste_rank(const UsageTotals& usage) {
  return {-static_cast<float>(usage.wasted_gib_hours),
          -static_cast<float>(usage.reserved_gib_hours), -static_cast<float>(usage.used_gib_hours)};
}

Result<Report> query_report(Engine& engine, const DailyTotalsCache& cache, ReportSpec spec) {
  Scope& scope = spec.scope;
  Report report;
  if (spec.compare && !spec.step) {
    const Timestamp current_time = ceil<std::chrono::seconds>(now()) + 1s;
    if (!scope.until) scope.until = std::max(current_time, *scope.since);
    report.previous_period =
        compute_previous_period({*scope.since, *scope.until}, current_time, TimeZone());
    const auto store_span = cache.query_time_span(engine, {});
    if (!store_span) return propagate_error(store_span);
    report.records_since = store_span->since;
  }
  const bool needs_times = spec.step || spec.trend_points > 0 || spec.max_savings > 0;
  const auto span = needs_times ? cache.query_time_span(engine, scope) : scope;
  if (!span) return propagate_error(span);
  report.since = scope.since ? scope.since : span->since;
  report.until = scope.until ? scope.until : span->until;
  if (spec.max_savings > 0) report.savings_since = get_savings_window_start(*span);
  if (!spec.with_rows) return report;
  return add_rows(engine, cache, spec, report).transform([&] { return std::move(report); });
}

}  // namespace jobfit
