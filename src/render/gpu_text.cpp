#include "render/gpu_text.hpp"

#include <cmath>

#include "analysis/explain/gpu_findings.hpp"
#include "base/text.hpp"
#include "model/gpu_summary.hpp"
#include "render/measurement_text.hpp"

namespace jobfit {
namespace {

constexpr size_t kMaxDeviceLineCount = 8;

std::string format_size(std::optional<Bytes> size) { return size ? to_string(*size) : "unknown"; }

std::string format_device_line(const GpuDeviceUsage& device) {
  std::vector<std::string> parts;
  if (device.memory) parts.push_back(fmt("of {}", *device.memory));
  const auto utilization = compute_device_utilization(device);
  parts.push_back(utilization ? fmt("{} busy for {}", format_gpu_utilization(*utilization),
                                    format_approx_duration(device.held_time))
                              : "utilisation unknown");
  if (!device.name.empty()) parts.push_back(device.name);
  if (device.is_shared) parts.emplace_back("shared");
  if (device.is_inferred) parts.emplace_back("its processes were inferred");
  return format_metric_line(fmt("GPU {}{}", device.index, device.is_mig ? " slice" : ""),
                            format_size(device.peak), join(parts, "; "));
}

std::string format_total_line(const JobAttempt& job, const GpuMeasurement* measured) {
  const SelectedGpuUsage usage = select_gpu_usage(job);
  std::vector<std::string> parts;
  if (const auto count = job.gpus.get_reserved())
    parts.push_back("on " + format_count(*count, "GPU"));
  if (usage.utilization) {
    parts.push_back(fmt("{}{} busy", usage.is_utilization_upper_bound ? "at most " : "",
                        format_gpu_utilization(*usage.utilization)));
  }
  if (usage.unused_count > 0) parts.push_back(fmt("{} unused", *usage.unused_count));
  if (measured != nullptr && !measured->is_complete && !job.reported_gpu_usage.peak) {
    parts.push_back(fmt("{}{}", usage.peak ? "at least: " : "",
                        measured->error.empty() ? "not all of it was sampled" : measured->error));
  }
  return format_metric_line("GPU memory", format_size(usage.peak), join(parts, "; "));
}

}  // namespace

std::string format_gpu_lines(const JobAttempt& job, const Measurement* measurement) {
  const GpuMeasurement* measured =
      measurement != nullptr && measurement->gpu ? &*measurement->gpu : nullptr;
  const auto devices =
      measured != nullptr ? std::span(measured->devices) : std::span<const GpuDeviceUsage>();
  const bool is_incomplete = measured != nullptr && !measured->is_complete;
  const bool has_total = job.gpus.get_reserved() || select_gpu_usage(job).peak || is_incomplete;
  const bool is_one_device = devices.size() == 1 && job.gpus.get_reserved() <= 1 && !is_incomplete;
  std::string text = has_total && !is_one_device ? format_total_line(job, measured) : "";
  if (devices.size() > kMaxDeviceLineCount) return text;
  for (const GpuDeviceUsage& device : devices) text += format_device_line(device);
  return text;
}

void add_gpu_fields(Json& json, const JobAttempt& job) {
  const SelectedGpuUsage usage = select_gpu_usage(job);
  json["gpus"] = job.gpus.get_reserved();
  json["gpu_peak_bytes"] = usage.peak;
  json["gpu_utilization"] =
      usage.utilization.transform([](double value) { return std::round(value * 1e3) / 1e3; });
  json["unused_gpus"] = usage.unused_count;
}

}  // namespace jobfit
