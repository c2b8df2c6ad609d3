#include "measure/gpu/gpu_tracker.hpp"

#include "base/string_scanning.hpp"
#include "model/gpu_summary.hpp"

namespace jobfit {
namespace {

constexpr Seconds kMaxSampleInterval{5};  // A sample says nothing about a longer interval.
constexpr Seconds kMaxActiveWindow{10};

struct OwnUsage {
  int process_count = 0;
  std::optional<Bytes> memory = Bytes();
  std::optional<int> utilization_percent = 0;
};

OwnUsage sum_own_usage(const GpuDeviceReading& reading, const std::set<pid_t>& own_pids) {
  OwnUsage own;
  for (const GpuProcessReading& process : reading.processes) {
    if (!own_pids.contains(process.pid)) continue;
    ++own.process_count;
    own.memory = add_known(own.memory, process.memory);
    own.utilization_percent =
        add_known(own.utilization_percent,
                  process.is_mps_client ? std::nullopt : process.utilization_percent);
  }
  const bool is_exclusive =
      own.process_count == std::ssize(reading.processes) && !reading.has_unlisted_processes;
  if (is_exclusive || reading.utilization_percent == 0)
    own.utilization_percent = reading.utilization_percent;
  return own;
}

}  // namespace

// Inside a PID namespace an older driver lists the PIDs of the host's namespace, or none at all.
// They are the job's if it has enough driver processes for all that have appeared on its GPUs.
bool GpuTracker::infer_own_pids(const GpuSample& sample, const GpuProcessLookup& lookup) {
  std::set<pid_t> candidates;
  bool has_unlisted_usage = false;
  for (const auto& [position, reading] : std::views::enumerate(sample.devices)) {
    if (!visible_.contains(static_cast<int>(position), reading.uuid)) continue;
    has_unlisted_usage |= reading.processes.empty() &&
                          (reading.has_unlisted_processes || reading.utilization_percent > 0);
    for (const GpuProcessReading& process : reading.processes) {
      if (process.pid != 0 && !foreign_pids_.contains(process.pid)) candidates.insert(process.pid);
    }
  }
  if (std::ranges::includes(own_pids_, candidates) && (!has_unlisted_usage || !devices_.empty()))
    return true;
  const int driver_process_count = lookup.count_own_driver_processes();
  std::erase_if(candidates, [&](pid_t pid) {
    return !own_pids_.contains(pid) && (driver_process_count == 0 || lookup.is_local(pid)) &&
           foreign_pids_.insert(pid).second;
  });
  if (candidates.empty()) return driver_process_count == 0 || !has_unlisted_usage;
  if (std::ranges::includes(own_pids_, candidates)) return true;
  if (std::ssize(candidates) > driver_process_count) {
    own_pids_.clear();  // An earlier inference may have been wrong too.
    devices_.clear();
    known_time_ = Seconds();
    return false;
  }
  own_pids_ = std::move(candidates);
  return true;
}

// Returns false if the owners of the listed processes are unknown.
bool GpuTracker::select_own_pids(const GpuSample& sample, const GpuProcessLookup& lookup) {
  std::set<pid_t> own_pids;
  for (const GpuDeviceReading& reading : sample.devices) {
    for (const GpuProcessReading& process : reading.processes) {
      // NVML lists a process for a moment after it has left the job's tree.
      const bool was_own = has_matched_pid_ && own_pids_.contains(process.pid);
      if (was_own || lookup.is_own(process.pid)) own_pids.insert(process.pid);
    }
  }
  if (!own_pids.empty() && !std::exchange(has_matched_pid_, true)) devices_.clear();
  if (!has_matched_pid_ && lookup.is_local) return infer_own_pids(sample, lookup);
  own_pids_ = std::move(own_pids);
  return true;
}

void GpuTracker::add_reading(const GpuDeviceReading& reading, Seconds age, Seconds interval) {
  const OwnUsage own = sum_own_usage(reading, own_pids_);
  if (own.process_count == 0) return;
  auto device = std::ranges::find(devices_, reading.uuid,
                                  [](const Device& known) { return known.usage.uuid; });
  if (device == devices_.end()) {
    device = devices_.insert(device, {{.uuid = reading.uuid,
                                       .name = reading.name,
                                       .index = reading.index,
                                       .memory = reading.memory,
                                       .is_mig = reading.is_mig,
                                       .is_inferred = !has_matched_pid_}});
  }
  GpuDeviceUsage& usage = device->usage;
  // JAX takes 75% of a GPU's memory in one allocation, and TensorFlow nearly all of it.
  usage.is_preallocated |= usage.memory && own.memory >= *usage.memory * 0.7 &&
                           *own.memory - usage.peak.value_or(Bytes()) >= *usage.memory * 0.6;
  update_maximum(usage.peak, own.memory);
  const bool is_shared = own.process_count < std::ssize(reading.processes);
  usage.is_shared |= is_shared;
  usage.held_time += interval;
  device->status = {reading.index, own.memory, usage.peak, usage.memory, std::nullopt, is_shared};
  if (!own.utilization_percent) {
    device->last_unknown_at = age;
    return;
  }
  const double utilization = std::min(*own.utilization_percent, 100) / 100.0;
  device->status->utilization = utilization;
  usage.sampled_time += interval;
  usage.busy_time += interval * utilization;
  if (utilization > 0) device->last_kernel_at = age;
  if (device->last_kernel_at >= age - std::min(age / 5, kMaxActiveWindow))
    usage.active_time += interval;
}

void GpuTracker::add_sample(const GpuSample& sample, Seconds age, const GpuProcessLookup& lookup) {
  if (age < sampled_at_.value_or(Seconds())) return;
  Seconds interval = age - sampled_at_.value_or(Seconds());
  sampled_at_ = age;
  const bool is_attributed = select_own_pids(sample, lookup);
  if (!is_attributed) error_ = "NVML does not show which processes are in this PID namespace";
  if (!sample.error.empty()) error_ = sample.error;
  if (interval > kMaxSampleInterval) interval = Seconds();
  if (is_attributed && sample.error.empty() && interval > Seconds()) {
    known_time_ += interval;
  } else {
    known_since_ = age;
  }
  is_status_known_ = is_attributed && sample.error.empty();
  for (Device& device : devices_) device.status.reset();
  for (const GpuDeviceReading& reading : sample.devices) add_reading(reading, age, interval);
}

void GpuTracker::add_driverless_time(Seconds age) {
  known_time_ += age - sampled_at_.value_or(Seconds());
  sampled_at_ = age;
  is_status_known_ = true;
}

GpuMeasurement GpuTracker::make_measurement(Seconds age) const {
  // The end of a job falls between two samples.
  const Seconds tolerance = error_.empty() ? std::max(age / 20, Seconds(2.5)) : age / 20;
  GpuMeasurement measurement{.is_complete = sampled_at_ && age - known_time_ <= tolerance};
  for (const Device& device : devices_) measurement.devices.push_back(device.usage);
  std::ranges::stable_sort(measurement.devices, {}, &GpuDeviceUsage::index);
  if (!measurement.is_complete) measurement.error = error_;
  return measurement;
}

std::optional<std::vector<GpuStatus>> GpuTracker::get_status(Seconds age) const {
  if (!is_status_known_ || sampled_at_ < age - kMaxSampleInterval) return std::nullopt;
  std::vector<GpuStatus> statuses;
  for (const Device& device : devices_) statuses.append_range(device.status);
  std::ranges::stable_sort(statuses, {}, &GpuStatus::index);
  return statuses;
}

std::optional<int> GpuTracker::count_active_devices(Seconds age, Seconds duration) const {
  // The time after the latest sample is unknown, not idle.
  const Seconds since = sampled_at_.value_or(age) - duration;
  if (known_since_ > since || !get_status(age)) return std::nullopt;
  return std::ranges::count_if(devices_, [&](const Device& device) {
    return std::max(device.last_kernel_at, device.last_unknown_at) >= since;
  });
}

}  // namespace jobfit
