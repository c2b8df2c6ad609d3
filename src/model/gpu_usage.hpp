#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/bytes.hpp"
#include "base/enum_names.hpp"
#include "base/time.hpp"

namespace jobfit {

// A job's usage of all its GPUs, according to one source.
struct GpuUsage {
  std::optional<Bytes> peak;          // The sum of the memory peaks of its GPUs.
  std::optional<double> utilization;  // The fraction of its GPU time in which a kernel ran.
  std::optional<int> unused_count;    // The GPUs on which it ran no kernel.
};

// What the GPU utilization in a scheduler's record is.
enum class GpuUtilizationKind {
  mean,
  maximum,         // The highest sample, so an upper bound on the mean.
  ambiguous_zero,  // Unknown: the record has zeros, which Slurm also writes for a MIG slice.
};
constexpr auto get_enum_names(GpuUtilizationKind) {
  return std::array{"mean", "maximum", "ambiguous_zero"};
}

// The measured usage of one GPU or MIG slice by the processes of a job.
struct GpuDeviceUsage {
  std::string uuid;
  std::string name;
  int index = 0;                // NVML's. A MIG slice has that of its GPU.
  std::optional<Bytes> memory;  // The capacity.
  std::optional<Bytes> peak;
  Seconds held_time{};     // While a process of the job had a context on it.
  Seconds sampled_time{};  // The part of `held_time` for which the utilization is known.
  Seconds busy_time{};     // The part of `sampled_time` in which a kernel of the job ran.
  Seconds active_time{};   // The part of `sampled_time` that closely followed such a kernel.
  bool is_mig = false;
  bool is_shared = false;        // Other processes used it at the same time.
  bool is_inferred = false;      // NVML's PIDs were those of another PID namespace.
  bool is_preallocated = false;  // Most of `memory` was allocated at once.
};

struct GpuMeasurement {
  std::vector<GpuDeviceUsage> devices;  // Only those on which the job had a context.
  // If false, the job may have used other GPUs, and each peak is a lower bound.
  bool is_complete = false;
  std::string error;  // Why it is not complete. May be empty.
};

}  // namespace jobfit
