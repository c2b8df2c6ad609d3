#include "store/history/history.hpp"

#include <deque>

#include "model/abandoned_run.hpp"
#include "store/history/column_conversion.hpp"
#include "store/history/job_id_index.hpp"
#include "store/history/measurement_rows.hpp"
#include "store/history/snapshot.hpp"

namespace jobfit {
namespace {

using Rows = std::deque<JobRow>;

bool matches_filter(const JobRow& row, const HistoryFilter& filter) {
  const JobAttempt& job = row.job;
  return (filter.user.empty() || job.user == filter.user) &&
         (filter.name.empty() || job.name == filter.name) && row.last_seen >= filter.since &&
         (!filter.until || (row.last_seen && row.last_seen < filter.until));
}

// Calls `on_row` for the stored rows that match `filter`, and for all rows of the overlay.
Result<> scan_snapshot(Snapshot& snapshot, const ScanFilter& filter,
                       std::function_ref<void(const JobRow&)> on_row) {
  for (const KeyRows& rows : snapshot.overlay | std::views::values)
    std::ranges::for_each(rows.jobs, on_row);
  return snapshot.jobs.scan(filter, [&](const JobRow& row) {
    if (!snapshot.overlay.contains(row.key)) on_row(row);
  });
}

Result<> scan_jobs(Snapshot& snapshot, const HistoryFilter& filter,
                   std::function_ref<void(const JobRow&)> on_row) {
  const ScanFilter scan_filter{{}, filter.since, filter.until, filter.user, filter.name};
  return scan_snapshot(snapshot, scan_filter, [&](const JobRow& row) {
    if (matches_filter(row, filter)) on_row(row);
  });
}

// Keeps the last `limit` of `rows` in the order of `get_rank`. Rows are large, so each moves once.
template <class GetRank>
void retain_last(Rows& rows, size_t limit, GetRank get_rank) {
  std::vector<std::pair<std::invoke_result_t<GetRank, const JobRow&>, size_t>> ranks;
  ranks.reserve(rows.size());
  for (const JobRow& row : rows) ranks.emplace_back(get_rank(row), ranks.size());
  if (rows.size() <= limit && std::ranges::is_sorted(ranks)) return;
  std::ranges::sort(ranks);
  Rows sorted;
  for (const auto& [rank, index] : std::span(ranks).last(std::min(limit, rows.size())))
    sorted.push_back(std::move(rows[index]));
  rows = std::move(sorted);
}

void retain_latest(Rows& rows, size_t limit) {
  retain_last(rows, limit, [](const JobRow& row) { return std::pair(row.last_seen, row.key); });
}

// Scans growing time windows that end at the last job, so that a small `limit` reads few rows.
Result<Rows> find_latest_rows(Snapshot& snapshot, const HistoryFilter& filter, size_t limit) {
  const auto times =
      limit == SIZE_MAX ? std::optional<TimeRange>() : snapshot.jobs.get_time_range();
  if (!times) return propagate_error(times);
  constexpr std::chrono::days kMaxWindow(400);
  for (std::chrono::days window(1);; window *= 7) {
    HistoryFilter window_filter = filter;
    if (const auto& stored = *times; stored && window < kMaxWindow) {
      const Timestamp window_start =
          std::min(stored->last, filter.until.value_or(stored->last)) - window;
      window_filter.since = std::max(filter.since, std::optional(window_start));
    }
    Rows rows;
    const auto scanned = scan_jobs(snapshot, window_filter, [&](const JobRow& row) {
      rows.push_back(row);
      if (rows.size() / 2 > limit) retain_latest(rows, limit);
    });
    if (!scanned) return propagate_error(scanned);
    retain_latest(rows, limit);
    if (rows.size() == limit || window_filter.since == filter.since) return rows;
  }
}

Result<std::vector<Measurement>> load_measurements(Snapshot& snapshot, const JobRow& row) {
  KeyRows key_rows;
  if (const auto overlaid = snapshot.overlay.find(row.key); overlaid != snapshot.overlay.end()) {
    key_rows = overlaid->second;
  } else {
    auto jobs = snapshot.jobs.find_rows(row.key);
    auto measurements = snapshot.measurements.find_rows(row.key);
    if (!jobs || !measurements) return jobs ? propagate_error(measurements) : propagate_error(jobs);
    key_rows = {std::move(*jobs), std::move(*measurements)};
  }
  return decode_rows(key_rows.measurements).transform([&](std::vector<Measurement> records) {
    auto by_row = complete_rows(key_rows.jobs, std::move(records), snapshot.owners, now());
    const auto match = std::ranges::find_if(key_rows.jobs, [&](const JobRow& other) {
      return other.is_reported == row.is_reported && other.last_seen == row.last_seen &&
             is_same_attempt(other.job, row.job);
    });
    return match == key_rows.jobs.end() || by_row.empty()
               ? std::vector<Measurement>()
               : std::move(by_row[match - key_rows.jobs.begin()]);
  });
}

StoredJob make_stored_job(JobRow&& row) {
  return {{std::move(row.job),
           std::move(row.evidence),
           {.format = row.is_reported ? kStoreFormat : kMeasurementFormat}},
          row.derived.get_demand(row.job)};
}

Result<std::vector<StoredJob>> load_stored_jobs(Snapshot& snapshot, Rows rows) {
  // In order of key, each row group is decoded once.
  std::multimap<JobKey, size_t> measured_indexes;
  for (const auto& [index, row] : std::views::enumerate(rows)) {
    if (row.job.measured_peak) measured_indexes.emplace(row.key, index);
  }
  std::vector<std::vector<Measurement>> measurements(rows.size());
  for (const size_t index : measured_indexes | std::views::values) {
    auto loaded = load_measurements(snapshot, rows[index]);
    if (!loaded) return propagate_error(loaded);
    measurements[index] = std::move(*loaded);
  }
  std::vector<StoredJob> jobs;
  jobs.reserve(rows.size());
  for (auto& row_measurements : measurements) {
    jobs.push_back(make_stored_job(std::move(rows.front())));
    jobs.back().measurements = std::move(row_measurements);
    rows.pop_front();
  }
  return jobs;
}

// Loads the jobs of the rows that `find_rows` returns. `ids` is as in Snapshot::open.
Result<std::vector<StoredJob>> load_found_jobs(
    const Path& store, std::span<const std::string> ids,
    std::function_ref<Result<Rows>(Snapshot&)> find_rows) {
  return retry_if_stale([&]() -> Result<std::vector<StoredJob>> {
    auto snapshot = Snapshot::open({store}, ids);
    if (!snapshot) return propagate_error(snapshot);
    auto rows = find_rows(*snapshot);
    if (!rows) return propagate_error(rows);
    return load_stored_jobs(*snapshot, std::move(*rows));
  });
}

// The rows in `ranges` for which `get_rank` returns a value, in the order of those values.
template <class GetRank>
Result<Rows> find_ranked_rows(Snapshot& snapshot, const std::vector<KeyRange>& ranges,
                              GetRank get_rank) {
  Rows rows;
  const auto scanned = scan_snapshot(snapshot, {.keys = ranges}, [&](const JobRow& row) {
    if (get_rank(row)) rows.push_back(row);
  });
  if (!scanned) return propagate_error(scanned);
  retain_last(rows, SIZE_MAX, get_rank);
  return rows;
}

Result<ExternalSorter> sort_by_time(const Path& store, const HistoryFilter& filter,
                                    JobOrder order) {
  auto snapshot = Snapshot::open({store});
  if (!snapshot) return propagate_error(snapshot);
  ExternalSorter sorter(get_temporary_directory());
  std::string bytes;
  const auto scanned = scan_jobs(*snapshot, filter, [&](const JobRow& row) {
    const auto submit_time = row.job.submit ? row.job.submit : row.job.start;
    const auto time = order == JobOrder::submit && submit_time ? submit_time : row.last_seen;
    Codec<JobRow>::pack(row, bytes);
    sorter.add({stored::to_number(time).value_or(INT64_MIN), row.key}, bytes);
  });
  if (!scanned) return propagate_error(scanned);
  sorter.sort();
  return sorter;
}

}  // namespace

LoadedAttempt make_loaded_attempt(StoredJob stored) {
  LoadedAttempt attempt{std::move(static_cast<JobRecord&>(stored))};
  if (stored.measurements.empty()) return attempt;
  if (attempt.origin.format == kMeasurementFormat) {
    attempt.measured =
        std::make_shared<AggregatedMeasurement>(aggregate_measurements(stored.measurements));
    end_if_abandoned(attempt.job, attempt.measured->total, now());
  } else {
    attach_measurements(attempt, stored.measurements);
  }
  return attempt;
}

Result<std::vector<StoredJob>> find_jobs(const Path& store, const HistoryFilter& filter,
                                         size_t limit) {
  return load_found_jobs(
      store, {}, [&](Snapshot& snapshot) { return find_latest_rows(snapshot, filter, limit); });
}

Result<std::vector<StoredJob>> find_jobs_by_id(const Path& store,
                                               std::span<const std::string> ids) {
  if (ids.empty()) return {};
  JobIdIndex index;
  for (const std::string& id : ids) index.add_id(id);
  const auto get_rank = [&](const JobRow& row) {
    const std::vector<size_t> matches = index.find_matches(row.job.id);
    return matches.empty() ? std::nullopt
                           : std::optional(std::tuple(matches.front(), row.last_seen, row.key));
  };
  return load_found_jobs(store, ids, [&](Snapshot& snapshot) {
    return find_ranked_rows(snapshot, index.get_key_ranges(), get_rank);
  });
}

Result<std::vector<StoredJob>> find_jobs_by_key(const Path& store, const std::set<JobKey>& keys) {
  if (keys.empty()) return {};
  std::vector<KeyRange> ranges;
  ranges.reserve(keys.size());
  for (const JobKey key : keys) ranges.push_back({key, key});
  const auto get_rank = [&](const JobRow& row) {
    return keys.contains(row.key) ? std::optional(row.key) : std::nullopt;
  };
  return load_found_jobs(
      store, {}, [&](Snapshot& snapshot) { return find_ranked_rows(snapshot, ranges, get_rank); });
}

Result<> for_each_stored_job(const Path& store, const HistoryFilter& filter, JobOrder order,
                             std::function_ref<void(const StoredJob&)> on_job) {
  auto sorter = retry_if_stale([&] { return sort_by_time(store, filter, order); });
  if (!sorter) return propagate_error(sorter);
  for (JobRow row; !sorter->empty(); sorter->pop()) {
    Codec<JobRow>::unpack(sorter->front(), row);
    on_job(make_stored_job(std::exchange(row, {})));
  }
  return sorter->status();
}

}  // namespace jobfit
