#pragma once

// Simulates one workload with the owners' requests, and with each mode of take-over.

#include "analysis/simulate/request_sizer.hpp"
#include "analysis/simulate/take_over.hpp"

namespace jobfit::simulate {

enum class SizingMode { requested, request_is_limit, kept_limit };
constexpr auto get_enum_names(SizingMode) {
  return std::array{"requested", "request_is_limit", "kept_limit"};
}

constexpr SizingMode get_take_over_mode(bool is_limit_kept) {
  return is_limit_kept ? SizingMode::kept_limit : SizingMode::request_is_limit;
}

// Of the time that each job spent waiting, summed over its attempts.
struct DelayStatistics {
  Seconds mean{};
  Seconds p95{};
};

struct QueueMetrics {
  SizingMode mode{};
  DelayStatistics delay;
  // The fraction of the delay in which memory was the constraint. In the rest, cores were. Absent
  // if no job waited.
  std::optional<double> memory_delay_fraction;
  double reserved_gib_hours = 0;
  std::int64_t killed_job_count = 0;
  std::int64_t guard_kill_count = 0;
  double lost_hours = 0;  // The run time of killed attempts.
  double lost_core_hours = 0;
  // The fewest nodes on which the mean delay is at most that of the owners' requests on all nodes.
  // Absent if twice the nodes are too few.
  std::optional<int> min_node_count;
  std::optional<int> freed_node_count;  // The owners' min_node_count, less this mode's.
  // All attempts if QueueComparisonOptions::keeps_attempts, and otherwise those that the guard
  // ended. In order of end time.
  std::vector<Attempt> attempts;
};

struct QueueComparison {
  int node_count = 0;
  std::int64_t job_count = 0;
  std::int64_t oversized_count = 0;  // As in Workload.
  std::optional<DelayStatistics> recorded_delay;
  // Indexed by SizingMode. Only the first exists if no job is resizable.
  std::vector<QueueMetrics> modes;

  const QueueMetrics* find_mode(SizingMode mode) const {
    return std::to_underlying(mode) < std::ssize(modes) ? &modes[std::to_underlying(mode)]
                                                        : nullptr;
  }
};

struct QueueComparisonOptions {
  bool keeps_attempts = false;
};

// compare_queues adds this to `progress` for each job of the workload.
inline constexpr int kProgressPerQueuedJob = 3;

// `workload` was made from `jobs`. Each mode runs on its own thread, and overrides
// settings.hook.is_limit_kept. Absent if the workload has no measured job.
std::optional<QueueComparison> compare_queues(std::span<const RecordedJob> jobs,
                                              const Workload& workload,
                                              const TakeOverSettings& settings,
                                              const QueueComparisonOptions& options,
                                              ProgressCounter& progress);

}  // namespace jobfit::simulate
