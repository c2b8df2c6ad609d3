#pragma once

#include <functional>
#include <set>

#include "measure/gpu/gpu_sample.hpp"
#include "measure/gpu/visible_devices.hpp"
#include "model/gpu_usage.hpp"

namespace jobfit {

// A job's current usage of one GPU.
struct GpuStatus {
  int index = 0;
  std::optional<Bytes> used;
  std::optional<Bytes> peak;
  std::optional<Bytes> memory;
  std::optional<double> utilization;
  bool is_shared = false;
};

// Answers questions about the PIDs that NVML lists.
struct GpuProcessLookup {
  std::function<bool(pid_t)> is_own;
  // These two are set only inside a PID namespace, where NVML may list the PIDs of the host's.
  std::function<bool(pid_t)> is_local;  // Whether a process with this PID has the driver.
  std::function<int()> count_own_driver_processes;
};

// Accumulates one job's usage from the samples of its host. Each `age` is since the job's start.
class GpuTracker {
 public:
  explicit GpuTracker(VisibleDevices visible = {}) : visible_(std::move(visible)) {}

  void add_sample(const GpuSample& sample, Seconds age, const GpuProcessLookup& lookup);
  // Records that no process of the job has started the driver up to `age`.
  void add_driverless_time(Seconds age);
  void set_error(std::string error) { error_ = std::move(error); }

  GpuMeasurement make_measurement(Seconds age) const;
  // The GPUs that the job has a context on. Absent if that is unknown at `age`.
  std::optional<std::vector<GpuStatus>> get_status(Seconds age) const;
  // The GPUs that may have run a kernel of the job in the `duration` before `age`. Absent unless
  // the samples cover that period.
  std::optional<int> count_active_devices(Seconds age, Seconds duration) const;

 private:
  struct Device {
    GpuDeviceUsage usage;
    std::optional<GpuStatus> status;  // In the latest sample.
    std::optional<Seconds> last_kernel_at;
    std::optional<Seconds> last_unknown_at;  // Of a context whose utilization was unknown.
  };

  bool select_own_pids(const GpuSample& sample, const GpuProcessLookup& lookup);
  bool infer_own_pids(const GpuSample& sample, const GpuProcessLookup& lookup);
  void add_reading(const GpuDeviceReading& reading, Seconds age, Seconds interval);

  VisibleDevices visible_;
  std::vector<Device> devices_;
  std::set<pid_t> own_pids_;
  std::set<pid_t> foreign_pids_;
  bool has_matched_pid_ = false;  // NVML's PIDs are those of this namespace.
  std::optional<Seconds> sampled_at_;
  bool is_status_known_ = false;
  Seconds known_time_{};
  Seconds known_since_{};  // The end of the latest interval that is not in `known_time_`.
  std::string error_;
};

}  // namespace jobfit
