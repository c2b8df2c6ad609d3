#include "query/report/breakdown.hpp"

#include "base/local_time.hpp"
#include "model/host_names.hpp"
#include "query/report/natural_order.hpp"

namespace jobfit {
namespace {

using std::chrono::days;
using std::chrono::hours;

constexpr size_t kMaxTrendPoints = 16;

// The breakdown uses the first of these that has several rows.
std::vector<Grouping> get_candidate_groupings(const BreakdownSpec& spec) {
  using enum Grouping;
  const Scope& scope = spec.scope;
  if (spec.by) return {*spec.by};
  if (!scope.user.empty() || !scope.name.empty()) return {name};
  if (!scope.account.empty() || !scope.group.empty()) return {user};
  if (!spec.unit.empty()) return {org, user};
  if (spec.organisation) return {org, account, group, user};
  return {account, group, user};
}

// The accumulated rows of one grouping.
struct Level {
  Grouping by;
  std::unordered_map<std::string, ReportRow> rows;
};

class BreakdownBuilder {
 public:
  BreakdownBuilder(const BreakdownSpec& spec, Breakdown& result) : spec_(spec), result_(result) {
    for (const Grouping by : get_candidate_groupings(spec)) levels_.push_back({by});
    columns_ = get_group_columns(levels_.size() > 1 ? Grouping::org : levels_.front().by);
  }

  std::span<const std::string> columns() const { return columns_; }

  void add(const Subtotal& subtotal) {
    const auto period = result_.calendar.find_period(subtotal.start);
    result_.total.add(subtotal.usage);
    if (period) result_.series[*period].add(subtotal.usage);
    if (subtotal.keys != last_keys_) select_rows(subtotal.keys);
    for (const auto& [row, share] : selected_rows_) add_to_row(*row, subtotal.usage, share, period);
  }

  // A level whose only row is a unit is also selected, so that the caller can descend into it.
  void finish() {
    Level& level = *std::find_if(levels_.begin(), levels_.end() - 1, [](const Level& candidate) {
      return candidate.rows.size() > 1 ||
             (candidate.by == Grouping::org && !candidate.rows.contains(""));
    });
    result_.by = level.by;
    for (auto& [key, row] : level.rows) result_.rows.emplace_back(std::move(row)).key = key;
    std::ranges::sort(result_.rows, {}, [](const ReportRow& row) {
      return std::pair(make_waste_rank(row.usage), NaturalOrder{row.key});
    });
  }

 private:
  // Cached subtotals come in runs with equal keys.
  void select_rows(const std::vector<std::string>& values) {
    last_keys_ = values;
    selected_rows_.clear();
    for (Level& level : levels_) {
      const std::vector<std::string> keys = get_row_keys(level.by, values);
      for (const std::string& key : keys)
        selected_rows_.emplace_back(&level.rows[key], 1 / static_cast<double>(keys.size()));
    }
  }

  std::vector<std::string> get_row_keys(Grouping by, const std::vector<std::string>& values) const {
    if (by == Grouping::org) return {get_child_unit(values)};
    if (by == Grouping::host) {
      if (auto hosts = expand_hosts(values[0]); !hosts.empty()) return hosts;
    }
    if (values.size() == 1 || by == Grouping::user) return {values[0]};
    return {values[by == Grouping::account ? 1 : 2]};
  }

  std::string get_child_unit(const std::vector<std::string>& values) const {
    if (!spec_.organisation) return {};
    const std::string unit = spec_.organisation->find_unit(values[0], values[1], values[2]);
    const bool is_in_child = unit != spec_.unit && make_others_unit(unit) != spec_.unit;
    return !is_in_child ? "" : unit.substr(0, unit.find('/', spec_.unit.size() + 1));
  }

  void add_to_row(ReportRow& row, const UsageTotals& usage, double share,
                  std::optional<size_t> period) const {
    row.usage.add(usage, share);
    if (!period) return;
    const size_t period_count = result_.calendar.size();
    const size_t periods_per_point = (period_count + kMaxTrendPoints - 1) / kMaxTrendPoints;
    row.trend.resize((period_count + periods_per_point - 1) / periods_per_point);
    const size_t reverse_index = (period_count - 1 - *period) / periods_per_point;
    row.trend[row.trend.size() - 1 - reverse_index] += usage.wasted_gib_hours * share;
  }

  const BreakdownSpec& spec_;
  Breakdown& result_;
  std::vector<Level> levels_;
  std::vector<std::string> columns_;
  std::vector<std::string> last_keys_;
  std::vector<std::pair<ReportRow*, double>> selected_rows_;  // With each row's share.
};

Result<Breakdown> query_level(Engine& engine, const DailyTotalsCache& cache,
                              const BreakdownSpec& spec) {
  const Scope& scope = spec.scope;
  const Scope& store_span = spec.store_span;
  Breakdown result{.unit = spec.unit,
                   .since = std::max(scope.since, store_span.since),
                   .until = store_span.until,
                   .records_since = store_span.since};
  if (scope.until && scope.until < result.until) result.until = scope.until;
  if (result.since && result.until && result.since < result.until) {
    auto calendar = Calendar::create(*result.since, *result.until);
    if (!calendar) return propagate_error(calendar);
    result.calendar = std::move(*calendar);
    result.series.resize(result.calendar.size());
  }
  BreakdownBuilder builder(spec, result);
  const auto added =
      cache.for_each_subtotal(engine, scope, builder.columns(), result.calendar.edges,
                              std::bind_front(&BreakdownBuilder::add, &builder));
  if (!added) return propagate_error(added);
  builder.finish();
  return result;
}

Result<> add_previous_period(Engine& engine, const DailyTotalsCache& cache, const Scope& scope,
                             Breakdown& result) {
  if (!scope.since || !result.until || !result.records_since || result.total.is_empty()) return {};
  const Period previous =
      compute_previous_period({*scope.since, scope.until.value_or(*result.until)},
                              ceil<std::chrono::seconds>(now()), TimeZone());
  result.previous_period = previous;
  if (!is_period_recorded(previous, *result.records_since)) return {};
  UsageTotals& totals = result.previous.emplace();
  return cache.for_each_subtotal(engine, replace_period(scope, previous), {}, {},
                                 [&](const Subtotal& subtotal) { totals.add(subtotal.usage); });
}

}  // namespace

Result<Calendar> Calendar::create(Timestamp since, Timestamp until) {
  if (until - since <= days(4)) {
    Calendar calendar{"hour", {floor<hours>(since)}};
    while (calendar.edges.back() < until)
      calendar.edges.push_back(calendar.edges.back() + hours(1));
    return calendar;
  }
  const auto length = until - since;
  const Step step = length <= days(100)   ? Step::day
                    : length <= days(800) ? Step::week
                                          : Step::month;
  return compute_period_edges(since, until, step, TimeZone()).transform([&](const auto& edges) {
    return Calendar{get_enum_name(step), {edges.begin() + 1, edges.end()}};
  });
}

std::optional<size_t> Calendar::find_period(std::optional<Timestamp> time) const {
  if (!time || edges.empty() || time < edges.front() || time >= edges.back()) return std::nullopt;
  return std::ranges::upper_bound(edges, *time) - edges.begin() - 1;
}

Result<Breakdown> query_breakdown(Engine& engine, const DailyTotalsCache& cache,
                                  const BreakdownSpec& spec) {
  auto result = query_level(engine, cache, spec);
  // A single row repeats the total, so the level below it is shown in its place.
  for (BreakdownSpec lower = spec;
       result && !spec.by && result->rows.size() == 1 && result->by != Grouping::name;) {
    if (result->by == Grouping::org)
      lower.unit = result->rows.front().key;
    else
      lower.by = Grouping::name;
    result = query_level(engine, cache, lower);
  }
  if (!result) return result;
  return add_previous_period(engine, cache, spec.scope, *result).transform([&] {
    return std::move(*result);
  });
}

}  // namespace jobfit
