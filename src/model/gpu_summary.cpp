#include "model/gpu_summary.hpp"

#include <map>

#include "base/string_scanning.hpp"

namespace jobfit {
namespace {

GpuDeviceUsage& add_device(GpuMeasurement& total, const GpuDeviceUsage& part) {
  const auto sum = std::ranges::find(total.devices, part.uuid, &GpuDeviceUsage::uuid);
  if (sum == total.devices.end()) return total.devices.emplace_back(part);
  update_maximum(sum->peak, part.peak);
  using Usage = GpuDeviceUsage;
  for (const auto time :
       {&Usage::held_time, &Usage::sampled_time, &Usage::busy_time, &Usage::active_time})
    (*sum).*time += part.*time;
  for (const auto flag : {&Usage::is_shared, &Usage::is_inferred, &Usage::is_preallocated})
    (*sum).*flag |= part.*flag;
  return *sum;
}

// The start or the end of a record that used one device.
struct DeviceEvent {
  Instant time;
  bool is_start = false;
  Bytes peak;
};

// Records that shared a device, such as ranks, have counted the same time once each.
void correct_for_overlap(GpuDeviceUsage& device, std::vector<DeviceEvent>& events) {
  std::ranges::sort(events, {}, [](auto& event) { return std::pair(event.time, event.is_start); });
  Bytes current;
  int record_count = 0;
  Seconds sum_time{};
  Seconds union_time{};
  Instant previous;
  for (const auto& [time, is_start, peak] : events) {
    const Seconds interval = time - std::exchange(previous, time);
    sum_time += interval * record_count;
    if (record_count > 0) union_time += interval;
    record_count += is_start ? 1 : -1;
    current = is_start ? current + peak : current - peak;
    if (device.peak) device.peak = std::max(*device.peak, current);
  }
  if (sum_time <= union_time) return;
  for (Seconds* time : {&device.held_time, &device.sampled_time, &device.active_time})
    *time *= union_time / sum_time;
  device.busy_time = std::min(device.busy_time, device.sampled_time);
}

// The record of a job that was killed or still runs does not say whether it has tasks elsewhere.
bool covers_all_gpus(const Measurement& total) {
  if (!total.gpu->is_complete || total.coverage == Coverage::partial) return false;
  const bool is_on_one_node = !total.job || total.job->nodes <= 1;
  return total.coverage == Coverage::complete ||
         (is_on_one_node && total.coverage_gaps.empty() && total.by_agent);
}

}  // namespace

std::optional<double> compute_device_utilization(const GpuDeviceUsage& device) {
  if (device.sampled_time <= device.held_time / 2) return std::nullopt;
  return std::clamp(device.busy_time / device.sampled_time, 0.0, 1.0);
}

bool is_device_idle(const GpuDeviceUsage& device) {
  const auto utilization = compute_device_utilization(device);
  return utilization && *utilization < 0.005 && device.busy_time < Seconds(5);
}

std::optional<GpuMeasurement> aggregate_gpu_measurements(
    std::span<const Measurement* const> records) {
  if (std::ranges::none_of(records, [](auto* record) { return record->gpu.has_value(); }))
    return std::nullopt;
  GpuMeasurement total{.is_complete = true};
  std::map<std::string_view, std::vector<DeviceEvent>> events;
  for (const Measurement* record : records) {
    total.is_complete &= record->gpu && record->gpu->is_complete;
    if (!record->gpu) continue;
    if (total.error.empty()) total.error = record->gpu->error;
    for (const GpuDeviceUsage& device : record->gpu->devices) {
      add_device(total, device);
      const Bytes peak = device.peak.value_or(Bytes());
      events[device.uuid].append_range(std::array{DeviceEvent{record->start, true, peak},
                                                  DeviceEvent{record->end(), false, peak}});
    }
  }
  for (GpuDeviceUsage& device : total.devices) correct_for_overlap(device, events[device.uuid]);
  return total;
}

void append_gpu_measurement(std::optional<GpuMeasurement>& earlier,
                            const std::optional<GpuMeasurement>& later) {
  if (!earlier && !later) return;
  if (!earlier) earlier.emplace();
  earlier->is_complete = false;
  if (!later) return;
  for (const GpuDeviceUsage& device : later->devices) add_device(*earlier, device);
}

GpuUsage summarize_gpu_measurement(const Measurement& total, std::optional<int> gpu_count) {
  if (!total.gpu) return {};
  const std::vector<GpuDeviceUsage>& devices = total.gpu->devices;
  const int device_count = std::max(gpu_count.value_or(0), static_cast<int>(devices.size()));
  const bool is_complete = covers_all_gpus(total);
  if (device_count == 0 || (devices.empty() && !is_complete)) return {};
  GpuUsage usage{.peak = Bytes(), .utilization = 0, .unused_count = device_count};
  for (const GpuDeviceUsage& device : devices) {
    usage.peak = add_known(usage.peak, device.peak);
    const auto utilization = compute_device_utilization(device);
    if (!utilization || total.elapsed <= Seconds()) usage.utilization.reset();
    if (usage.utilization)
      *usage.utilization +=
          *utilization * std::min(device.held_time / total.elapsed, 1.0) / device_count;
    if (!is_device_idle(device)) --*usage.unused_count;
  }
  // A wrapper that was killed with its job has still seen every GPU that it found in use.
  const bool has_all_devices = total.gpu->is_complete && total.coverage == Coverage::unfinished &&
                               gpu_count == std::ssize(devices) &&
                               std::ranges::none_of(devices, &GpuDeviceUsage::is_shared);
  return is_complete || has_all_devices ? usage : GpuUsage{.peak = usage.peak};
}

SelectedGpuUsage select_gpu_usage(const JobAttempt& job) {
  const GpuUsage& measured = job.measured_gpu_usage;
  const GpuUsage& reported = job.reported_gpu_usage;
  return {{std::max(measured.peak, reported.peak),
           coalesce_values(measured.utilization, reported.utilization),
           coalesce_values(measured.unused_count, reported.unused_count)},
          !measured.utilization && reported.utilization &&
              job.reported_gpu_kind == GpuUtilizationKind::maximum};
}

std::optional<double> compute_idle_gpus(const JobAttempt& job) {
  const auto gpu_count = job.gpus.get_reserved();
  if (!gpu_count) return std::nullopt;
  const SelectedGpuUsage usage = select_gpu_usage(job);
  if (!usage.utilization && usage.unused_count <= 0) return std::nullopt;
  return std::max<double>(*gpu_count * (1 - usage.utilization.value_or(1)),
                          std::min(usage.unused_count.value_or(0), *gpu_count));
}

}  // namespace jobfit
