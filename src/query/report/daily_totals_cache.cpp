#include "query/report/daily_totals_cache.hpp"

#include <future>

#include "base/local_time.hpp"

namespace jobfit {
namespace {

constexpr std::int64_t kMinSavedRowCount = 2'000'000;
constexpr size_t kMaxSplitDayCount = 3;  // Each takes a query.

// The columns that the filters of a Scope read, except `name`.
const std::vector<std::string>& get_owner_columns() {
  static const std::vector<std::string> kColumns{"user_name", "account", "group_name", "queue",
                                                 "cluster"};
  return kColumns;
}

// The key columns of the totals that can be filtered by `scope` and grouped by `columns`.
std::optional<std::vector<std::string>> select_key_columns(const Scope& scope,
                                                           std::span<const std::string> columns) {
  const auto is_owner_column = [](const std::string& column) {
    return std::ranges::contains(get_owner_columns(), column);
  };
  if (scope.name.empty() && std::ranges::all_of(columns, is_owner_column))
    return get_owner_columns();
  if (has_filter(scope)) return std::nullopt;
  return std::vector(std::from_range, columns);
}

// `keys` are the values of get_owner_columns. Other keys give labels that no filter may read.
JobLabels make_labels(const std::vector<std::string>& keys) {
  if (keys.size() != get_owner_columns().size()) return {};
  return {keys[0], keys[1], keys[2], keys[3], keys[4]};
}

// The days of `partitions` that have a bound of `scope`, or one of `edges`, inside them.
std::vector<Period> find_split_days(std::span<const DailyTotals> partitions, const Scope& scope,
                                    std::span<const Timestamp> edges) {
  std::vector<Timestamp> boundaries(edges.begin(), edges.end());
  boundaries.append_range(scope.since);
  boundaries.append_range(scope.until);
  const TimeZone zone{};
  std::vector<Period> days;
  for (const Timestamp boundary : boundaries) {
    const auto has_boundary = [&](const DailyTotals& totals) {
      const auto day_edges = totals.day_edges();
      return !day_edges.empty() && day_edges.front() < boundary && boundary < day_edges.back();
    };
    const Period day = find_day(boundary, zone);
    if (day.since != boundary && std::ranges::any_of(partitions, has_boundary) &&
        !std::ranges::contains(days, day)) {
      days.push_back(day);
    }
  }
  return days;
}

std::vector<DailyTotals::DayTarget> make_day_targets(const DailyTotals& totals, const Scope& scope,
                                                     std::span<const Timestamp> edges,
                                                     std::span<const Period> split_days) {
  std::vector<DailyTotals::DayTarget> targets{{.is_selected = !scope.since && !scope.until}};
  for (const Timestamp day : totals.day_edges()) {
    DailyTotals::DayTarget& target = targets.emplace_back();
    target.is_selected = day >= scope.since && (!scope.until || day < scope.until) &&
                         !std::ranges::contains(split_days, day, &Period::since);
    if (!edges.empty() && day < edges.back())
      target.period_start = *std::prev(std::ranges::upper_bound(edges.subspan(1), day));
  }
  return targets;
}

// Empty if the totals of `partition` cannot be saved.
Path get_totals_path(const Partition& partition, std::span<const std::string> columns) {
  if (partition.cache_stem.empty()) return {};
  return Path(partition.cache_stem).replace_extension(columns.front());
}

std::optional<DailyTotals> read_totals(const Path& file, const Engine& engine,
                                       const Partition& partition) {
  return DailyTotals::decode(read_file(file, kGiB).value_or(""), engine, partition);
}

// Saves the result unless `file` is empty.
std::optional<DailyTotals> compute_totals(const Path& file, Engine& engine,
                                          const Partition& partition,
                                          std::span<const std::string> columns) {
  auto totals = DailyTotals::query(engine, partition, columns);
  if (!totals) return std::nullopt;
  if (!file.empty() && make_directory(file.parent_path(), 0700))
    std::ignore = replace_file(file, totals->bytes(), 0600, Sync::no);
  return std::move(*totals);
}

}  // namespace

bool DailyTotalsCache::is_worth_saving(Engine& engine, std::optional<Timestamp> since) {
  std::int64_t row_count = 0;
  for (const Partition& partition : engine.list_partitions()) {
    if (!partition.cache_stem.empty() && partition.last_time >= since)
      row_count += partition.row_count;
  }
  return row_count >= kMinSavedRowCount;
}

void DailyTotalsCache::load(Engine& engine, const Scope& scope, Grouping by, Storage storage) {
  const auto columns = select_key_columns(scope, get_group_columns(by));
  if (!columns || totals_.contains(*columns)) return;
  const std::vector<Partition> partitions = engine.list_partitions();
  std::vector<Path> files;
  std::vector<std::future<std::optional<DailyTotals>>> reads;
  for (const Partition& partition : partitions) {
    files.push_back(storage == Storage::memory ? Path() : get_totals_path(partition, *columns));
    reads.push_back(std::async(read_totals, files.back(), std::cref(engine), std::cref(partition)));
  }
  std::vector<DailyTotals> loaded;
  for (size_t index = 0; index < partitions.size(); ++index) {
    auto totals = reads[index].get();
    if (!totals && storage != Storage::existing_files)
      totals = compute_totals(files[index], engine, partitions[index], *columns);
    if (!totals || !totals->is_complete()) return;
    loaded.push_back(std::move(*totals));
  }
  totals_[*columns] = std::move(loaded);
}

Result<> DailyTotalsCache::for_each_subtotal(
    Engine& engine, const Scope& scope, std::span<const std::string> columns,
    std::span<const Timestamp> edges, std::function_ref<void(const Subtotal&)> on_subtotal) const {
  const auto key_columns = select_key_columns(scope, columns);
  const auto entry = key_columns ? totals_.find(*key_columns) : totals_.end();
  const auto split_days =
      entry == totals_.end() ? std::vector<Period>() : find_split_days(entry->second, scope, edges);
  if (entry == totals_.end() || split_days.size() > kMaxSplitDayCount)
    return jobfit::for_each_subtotal(engine, scope, columns, edges, on_subtotal);

  for (const Period day : split_days) {
    const Scope day_scope = narrow_period(scope, day);
    if (!day_scope.since) continue;
    // This condition is redundant, but lets the engine skip the row groups of later jobs.
    const Seconds max_run_time =
        std::ranges::max(entry->second | std::views::transform(&DailyTotals::max_run_time));
    const std::string condition = fmt(
        "last_seen <= {:.0f}", std::ceil((day.until.time_since_epoch() + max_run_time).count()));
    const auto added =
        jobfit::for_each_subtotal(engine, day_scope, columns, edges, on_subtotal, condition);
    if (!added) return added;
  }

  Subtotal subtotal{.keys = std::vector<std::string>(columns.size())};
  for (const DailyTotals& totals : entry->second) {
    const auto targets = make_day_targets(totals, scope, edges, split_days);
    if (std::ranges::none_of(targets, &DailyTotals::DayTarget::is_selected)) continue;
    for (const DailyTotals::Series& series : totals.series()) {
      if (!scope.allows_job(make_labels(series.keys))) continue;
      for (auto [key, column] : std::views::zip(subtotal.keys, columns))
        key = series.keys[std::ranges::find(*key_columns, column) - key_columns->begin()];
      DailyTotals::for_each_period(series, targets, subtotal, on_subtotal);
    }
  }
  return {};
}

Result<Scope> DailyTotalsCache::query_time_span(Engine& engine, const Scope& scope) const {
  const auto entry = has_filter(scope) ? totals_.find(get_owner_columns()) : totals_.begin();
  if (entry == totals_.end() || !scope.name.empty()) return jobfit::query_time_span(engine, scope);
  std::optional<Period> span;
  for (const DailyTotals& totals : entry->second) {
    for (const DailyTotals::Series& series : totals.series()) {
      if (series.span && scope.allows_job(make_labels(series.keys)))
        span = merge_periods(span, *series.span);
    }
  }
  return narrow_period(scope, span);
}

}  // namespace jobfit
