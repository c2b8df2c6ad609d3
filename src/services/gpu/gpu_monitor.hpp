#pragma once

#include "analysis/guard/host_gpu_usage.hpp"
#include "measure/gpu/driver_detector.hpp"
#include "measure/gpu/gpu_tracker.hpp"
#include "model/measurement.hpp"
#include "services/gpu/gpu_probe.hpp"

namespace jobfit {

struct JobGpuState {
  GpuTracker tracker;
  GpuDriverDetector detector;
};

// `statuses` is the result of GpuTracker::get_status.
HostGpuUsage sum_gpu_status(const std::optional<std::vector<GpuStatus>>& statuses,
                            std::optional<int> allocated_count);

// Distributes the samples of one GpuProbe among jobs. The probe runs only while some job has been
// allocated a GPU or has started the driver.
class GpuMonitor {
 public:
  struct Job {
    JobGpuState& state;
    const ProcessTree& tree;
    Seconds age;
    bool has_allocated_gpus = false;
    std::function<bool(pid_t)> is_own;  // Optional, for processes that `tree` does not have yet.
  };

  GpuMonitor(ProcFs& proc, GpuProbeOptions options);

  // Waits up to `timeout` if the probe is needed and has no new sample.
  void poll_jobs(std::span<const Job> jobs, Seconds timeout = {});
  GpuProbe& probe() { return probe_; }

 private:
  GpuProcessLookup make_lookup(const Job& job);

  ProcFs& proc_;
  GpuProbe probe_;
  bool is_in_pid_namespace_;
};

// Measures the GPU usage of one process tree, for `run` and `watch`.
class TreeGpuMonitor {
 public:
  // Null if there is no GPU to measure.
  static std::unique_ptr<TreeGpuMonitor> make_for_process(ProcFs& proc, const Config& config);
  // For the command of `measurement`, which has this process's environment. Also sets the GPU count
  // of its job, if only CUDA_VISIBLE_DEVICES shows that.
  static std::unique_ptr<TreeGpuMonitor> make_for_command(ProcFs& proc, const Config& config,
                                                          Measurement& measurement);

  TreeGpuMonitor(ProcFs& proc, GpuProbeOptions options) : monitor_(proc, std::move(options)) {}

  void poll_tree(const ProcessTree& tree, Seconds age, Seconds timeout = {});
  const GpuTracker& tracker() const { return state_.tracker; }
  GpuProbe& probe() { return monitor_.probe(); }

 private:
  GpuMonitor monitor_;
  JobGpuState state_;
  bool has_allocated_gpus_ = false;
};

}  // namespace jobfit
