#pragma once

// Selects the job to terminate when a host is low on memory. docs/agent.md describes the rules.

#include <optional>
#include <string>
#include <vector>

#include "analysis/guard/host_gpu_usage.hpp"
#include "base/config.hpp"
#include "model/guard_action.hpp"

namespace jobfit {

// One job's usage of one host.
struct JobHostUsage {
  std::string id;
  std::string user;
  Bytes required;  // A lower bound.
  std::optional<Bytes> reserved;
  double cores_used = 0;
  std::optional<int> cores;
  bool is_reservation_current = true;  // Otherwise the request may have been raised since.
  std::optional<Bytes> kept_limit;     // The owner's request, if jobfit lowered `reserved` from it.
  bool is_limit_held = false;          // The guard enforces the owner's request, not the scheduler.

  // What the owner asked for. Absent if the reservation is unknown.
  std::optional<Bytes> get_entitlement() const {
    return reserved ? std::max(reserved, kept_limit) : reserved;
  }
  // The usage above the owner's request.
  Bytes get_overrun() const {
    return clamp_to_zero(required - get_entitlement().value_or(required));
  }
  // The usage above the reservation.
  Bytes get_excess() const { return reserved ? clamp_to_zero(required - *reserved) : Bytes(); }

  HostGpuUsage gpu;
};

struct MemoryAvailability {
  Bytes total;
  Bytes available;           // Includes the swap that jobs can use.
  Bytes decline_per_second;  // Of `available`.
};

struct HostSnapshot {
  MemoryAvailability memory;
  Bytes non_job_growth;  // Recent memory growth of processes outside any job.
  std::vector<JobHostUsage> jobs;
};

struct MemoryPolicy {
  std::optional<Bytes> min_available;   // The default scales with the host's memory.
  std::optional<double> limit_percent;  // The excess over the request that is always fatal.
  Seconds grace_period{10};             // From SIGTERM to SIGKILL, unless critical.

  static MemoryPolicy from_config(const Config& config);
  Bytes get_min_available(Bytes total) const;
  bool exceeds_limit(const JobHostUsage& job) const;
  // Whether ending `job` for a shortage would be jobfit's mistake.
  bool is_within_kept_limit(const JobHostUsage& job) const;
};

enum class PressureLevel {
  normal,
  elevated,  // Sample more often.
  shortage,  // Terminate a job.
  critical,  // There is no time for a grace period.
};

PressureLevel classify_pressure(const MemoryAvailability& memory, const MemoryPolicy& policy);

struct Victim {
  size_t index = 0;  // In HostSnapshot::jobs.
  GuardCause cause{};
  std::string evidence;
};

// Sentences on a job for which MemoryPolicy::is_within_kept_limit holds.
std::string describe_lowered_reservation(const JobHostUsage& job);

std::optional<Victim> select_memory_victim(const HostSnapshot& host, const MemoryPolicy& policy);

// An oom_score_adj for each job, so that the kernel's OOM killer selects jobs in the same order.
std::vector<int> compute_oom_score_adjustments(const HostSnapshot& host,
                                               const MemoryPolicy& policy);

}  // namespace jobfit
