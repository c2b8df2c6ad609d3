#pragma once

// Combines GPU measurements, and selects a job's GPU usage from its sources.

#include <span>

#include "model/measurement.hpp"

namespace jobfit {

// A sum with an unknown term is unknown.
template <class T>
std::optional<T> add_known(std::optional<T> a, std::optional<T> b) {
  return a && b ? std::optional(*a + *b) : std::nullopt;
}

// The fraction of the time with a context in which a kernel ran. Absent if too little is known.
std::optional<double> compute_device_utilization(const GpuDeviceUsage& device);

// Whether the job is known to have run almost no kernel on `device`.
bool is_device_idle(const GpuDeviceUsage& device);

// Sums the usage of each GPU over `records`, none of which encloses another. Their peaks are added
// only where the records overlap in time.
std::optional<GpuMeasurement> aggregate_gpu_measurements(
    std::span<const Measurement* const> records);

// Adds the measurement that followed a restart of the agent.
void append_gpu_measurement(std::optional<GpuMeasurement>& earlier,
                            const std::optional<GpuMeasurement>& later);

// `gpu_count` is the job's allocation. Only the peak is set if `total` missed a part of the job.
GpuUsage summarize_gpu_measurement(const Measurement& total, std::optional<int> gpu_count);

struct SelectedGpuUsage : GpuUsage {
  bool is_utilization_upper_bound = false;
};

// The larger of the measured and the reported peak, since both are samples. Otherwise a measured
// value wins. query/views.cpp has the same rule.
SelectedGpuUsage select_gpu_usage(const JobAttempt& job);

// The mean number of the job's allocated GPUs that ran no kernel, or a lower bound on it. Times the
// run time, it gives the wasted GPU-hours.
std::optional<double> compute_idle_gpus(const JobAttempt& job);

}  // namespace jobfit
