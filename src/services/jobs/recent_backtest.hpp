#pragma once

// Selects the recent jobs of a store for a backtest whose cost does not grow with the store.

#include "analysis/simulate/recorded_job.hpp"
#include "base/file.hpp"

namespace jobfit {

// The values of `backtest --train-since`, `--since` and `--until`.
struct RecentBacktestRange {
  std::optional<Timestamp> train_since;  // Absent if all jobs are loaded.
  Timestamp since;
  Timestamp until;
  Timestamp last_end;  // Of the finished jobs.
};

struct RecentBacktestLimits {
  std::chrono::days window;
  std::int64_t min_scored_count;  // The window grows until it has this many finished jobs.
  std::int64_t max_scored_count;
  std::int64_t max_loaded_count;
};

// The window ends with the last submission of a finished job. Absent if no job has finished.
Result<std::optional<RecentBacktestRange>> find_recent_backtest_range(
    const Path& store, const RecentBacktestLimits& limits);

}  // namespace jobfit
