#include "services/jobs/recent_backtest.hpp"

#include "store/history/history.hpp"
#include "store/history/snapshot.hpp"

namespace jobfit {
namespace {

constexpr std::chrono::seconds kSecond{1};

struct GroupReference {
  const parquet::Reader* file;
  size_t index;
  std::int64_t max_time;  // Of last_seen.
};

// The earliest time since which at most `max_count` jobs were last seen. Absent if that is all
// jobs. Decodes row groups from the latest backwards, until the others cannot affect the result.
Result<std::optional<Timestamp>> find_cutoff(const Path& store, std::int64_t max_count) {
  auto snapshot = Snapshot::open({store});
  if (!snapshot) return propagate_error(snapshot);
  const auto files = snapshot->jobs.open_all_blocks();
  if (!files) return propagate_error(files);
  std::vector<GroupReference> groups;
  for (const parquet::Reader* file : *files) {
    for (size_t index = 0; index < file->groups().size(); ++index) {
      if (const auto range = file->get_range(index, "last_seen"))
        groups.push_back({file, index, range->max});
    }
  }
  std::ranges::sort(groups, std::greater(), &GroupReference::max_time);

  std::vector<std::int64_t> times;
  std::optional<std::int64_t> excluded_time;  // The latest of `times` after the first `max_count`.
  for (const auto& [file, index, max_time] : groups) {
    if (max_time <= excluded_time) break;
    const auto column = file->read_column(index, "last_seen", parquet::Type::number);
    if (!column) return propagate_error(column);
    for (std::int64_t row = 0; row < file->groups()[index].row_count; ++row) {
      if (const auto time = column->get_number(row)) times.push_back(*time);
    }
    if (std::ssize(times) <= max_count) continue;
    std::ranges::nth_element(times, times.begin() + max_count, std::greater());
    times.resize(max_count + 1);
    excluded_time = times.back();
  }
  return excluded_time.transform([](std::int64_t time) { return Timestamp((time + 1) * kSecond); });
}

// `submit_times` is sorted, and not empty.
Timestamp select_window_start(std::span<const Timestamp> submit_times,
                              const RecentBacktestLimits& limits) {
  const auto get_nth_latest = [&](std::int64_t count) {
    return *(submit_times.end() - std::min(count, std::ssize(submit_times)));
  };
  return std::clamp<Timestamp>(submit_times.back() - limits.window,
                               get_nth_latest(limits.max_scored_count),
                               get_nth_latest(limits.min_scored_count));
}

}  // namespace

Result<std::optional<RecentBacktestRange>> find_recent_backtest_range(
    const Path& store, const RecentBacktestLimits& limits) {
  const auto cutoff = retry_if_stale([&] { return find_cutoff(store, limits.max_loaded_count); });
  if (!cutoff) return propagate_error(cutoff);
  std::vector<Timestamp> submit_times;
  Timestamp last_end;
  const auto scanned =
      for_each_stored_job(store, {.since = *cutoff}, JobOrder::submit, [&](const StoredJob& row) {
        const auto job = simulate::make_recorded_job(row.job, row.demand);
        if (!job.run_time) return;
        submit_times.push_back(job.get_submit_time());
        last_end = std::max(last_end, row.job.end.value_or(job.get_start_time()));
      });
  if (!scanned) return propagate_error(scanned);
  if (submit_times.empty()) return std::nullopt;
  std::ranges::sort(submit_times);
  // A job that was submitted before the cutoff is loaded only if it ran past it.
  const Timestamp since =
      std::max(select_window_start(submit_times, limits),
               std::min(cutoff->value_or(Timestamp::min()), submit_times.back()));
  return RecentBacktestRange{*cutoff, since, submit_times.back() + kSecond, last_end};
}

}  // namespace jobfit
