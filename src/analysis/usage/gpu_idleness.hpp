#pragma once

#include "model/job_attempt.hpp"

namespace jobfit {

// The evidence for ResourceIssue::idle_gpus, the strongest first.
enum class GpuIdleness {
  unused,           // Some of the job's GPUs ran no kernel.
  low_utilization,  // All of them together ran little.
  low_maximum,      // Even its busiest sample would fit on half of them.
  ambiguous_zero,   // See GpuUtilizationKind. It gives a finding, but counts in no total.
};

// Whether the job ran long enough for its GPU usage to be representative.
bool has_representative_gpu_usage(const JobAttempt& job);

std::optional<GpuIdleness> classify_gpu_idleness(const JobAttempt& job);

// Whether the job has ResourceIssue::idle_gpus.
bool has_idle_gpus(const JobAttempt& job);

}  // namespace jobfit
