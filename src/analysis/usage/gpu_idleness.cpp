#include "analysis/usage/gpu_idleness.hpp"

#include "model/gpu_summary.hpp"

namespace jobfit {

// A job that fails or is cancelled early may not have reached its work.
bool has_representative_gpu_usage(const JobAttempt& job) {
  if (job.state != State::completed) return job.elapsed >= Seconds(600);
  return job.elapsed >= Seconds(job.measured_gpu_usage.unused_count ? 1 : 60);
}

std::optional<GpuIdleness> classify_gpu_idleness(const JobAttempt& job) {
  constexpr double kLowUtilization = 0.15;
  if (!has_representative_gpu_usage(job)) return std::nullopt;
  const SelectedGpuUsage usage = select_gpu_usage(job);
  if (usage.unused_count > 0) return GpuIdleness::unused;
  if (!usage.utilization) {
    const bool has_only_zeros =
        job.reported_gpu_kind == GpuUtilizationKind::ambiguous_zero && usage.peak <= Bytes();
    return has_only_zeros ? std::optional(GpuIdleness::ambiguous_zero) : std::nullopt;
  }
  if (*usage.utilization < kLowUtilization) return GpuIdleness::low_utilization;
  const int gpu_count = job.gpus.get_reserved().value_or(1);
  const int half_count = gpu_count / 2;
  if (usage.is_utilization_upper_bound && *usage.utilization * gpu_count <= half_count + 0.005)
    return GpuIdleness::low_maximum;
  return std::nullopt;
}

bool has_idle_gpus(const JobAttempt& job) {
  return job.gpus.get_reserved() && classify_gpu_idleness(job).value_or(
                                        GpuIdleness::ambiguous_zero) != GpuIdleness::ambiguous_zero;
}

}  // namespace jobfit
