#pragma once

#include <functional>

#include "base/config.hpp"
#include "measure/gpu/gpu_tracker.hpp"
#include "model/measurement_aggregation.hpp"

namespace jobfit {

// A running job or process tree at one time.
struct JobSnapshot {
  struct Process {
    int pid = 0;
    std::string name;
    Bytes memory;  // Includes shared pages.
    Seconds cpu_time{};
  };
  struct Disk {
    std::string directory;
    Bytes free;
    Bytes size;
  };

  std::string title;   // "Job 48213 (align) on node7"
  std::string source;  // Describes the data source, if not sampled locally.
  bool ended = false;
  std::optional<MemoryUsage> usage;
  std::optional<Bytes> peak;
  std::optional<Bytes> request;
  std::optional<Bytes> limit;
  std::optional<double> cores_used;
  std::optional<int> cores;
  Seconds elapsed{};
  std::optional<Seconds> time_remaining;
  std::optional<Seconds> time_to_limit;  // Until it reaches `limit` or, without one, `request`.
  std::optional<int> gpus;               // Allocated.
  std::optional<std::vector<GpuStatus>> gpu_statuses;  // Absent if unknown.
  GpuUsage gpu_usage;  // So far, for a job that runs on other hosts.
  std::optional<Disk> scratch;
  Timeline timeline;
  std::vector<Stage> stages;
  std::vector<Process> processes;  // Largest first.
  std::vector<HostPeak> hosts;     // For a job that runs on other hosts.
};

struct WatchRequest {
  std::optional<std::string> target;  // A job or process id; the caller's own job if absent.
  std::optional<int> pid;
  std::optional<std::string> store;
  // For a command that a status bar repeats: the scheduler's responses are cached between calls,
  // and a remote job's snapshot has only its scalar values.
  bool is_summary = false;
};

// Each call returns the latest snapshot.
using Watcher = std::function<JobSnapshot()>;
Result<Watcher> open_watcher(const WatchRequest& request, const Config& config);

}  // namespace jobfit
