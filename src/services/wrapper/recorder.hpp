#pragma once

#include <condition_variable>
#include <mutex>

#include "measure/sampler.hpp"
#include "services/gpu/gpu_monitor.hpp"
#include "services/wrapper/checkpointer.hpp"
#include "services/wrapper/coverage_tracker.hpp"
#include "services/wrapper/run.hpp"
#include "services/wrapper/supervisor.hpp"

namespace jobfit {

// Measures the command of `run` on a dedicated thread. Reading a large job's smaps takes seconds,
// and neither that nor a crash of the thread may delay the command's signals or exit status.
class Recorder {
 public:
  // Construct before the command is launched.
  Recorder(const RunRequest& request, Supervisor& supervisor);

  Result<> start_recording();
  void record_signal(int signal_number);
  // If this fails, do not destroy the recorder: its thread may still be blocked.
  Result<RunReport> finish_recording(int wait_status);

 private:
  void run_thread();
  void initialize_report();
  Seconds run_iteration(Seconds time);
  bool wait_for_event(Seconds delay);
  void wait_for_orphans();
  void finalize_report();
  void read_related_records();
  void update_measurement(Seconds time);
  void kill_tree();
  std::optional<IoCounters> read_reaped_io();
  Seconds age() const { return std::chrono::steady_clock::now() - started_; }

  const RunRequest& request_;
  Supervisor& supervisor_;
  const Instant start_ = now();
  const std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  ProcFs proc_;
  std::optional<Checkpointer> checkpointer_;
  std::optional<CheckpointSchedule> schedule_;
  std::unique_ptr<TreeGpuMonitor> gpu_monitor_;
  IoCounters inherited_io_;  // From the children of a shell that ended with `exec jobfit`.
  Sampler sampler_;
  CoverageTracker coverage_{proc_};
  bool startup_unmapped_ = false;
  RunReport report_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<int> new_signals_;
  std::optional<int> wait_status_;
  Seconds elapsed_{};
  std::optional<Result<>> result_;
};

}  // namespace jobfit
