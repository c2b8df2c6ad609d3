#pragma once

#include <optional>
#include <string>

#include "base/bytes.hpp"
#include "base/enum_names.hpp"
#include "base/time.hpp"
#include "model/gpu_usage.hpp"
#include "model/resources.hpp"

namespace jobfit {

enum class Scheduler { lsf, torque, pbs_pro, slurm, gridengine };
constexpr auto get_enum_names(Scheduler) {
  return std::array{"lsf", "torque", "pbs_pro", "slurm", "gridengine"};
}
constexpr std::string_view get_display_name(Scheduler scheduler) {
  return std::array{"LSF", "Torque", "PBS", "Slurm", "Grid Engine"}[std::to_underlying(scheduler)];
}

// Most PBS output does not show whether Torque or PBS Pro wrote it.
constexpr Scheduler get_scheduler_family(Scheduler scheduler) {
  return scheduler == Scheduler::pbs_pro ? Scheduler::torque : scheduler;
}

enum class State { pending, running, completed, failed, out_of_memory, timeout, cancelled };
constexpr auto get_enum_names(State) {
  return std::array{"PENDING",       "RUNNING", "COMPLETED", "FAILED",
                    "OUT_OF_MEMORY", "TIMEOUT", "CANCELLED"};
}

// The metric that a site compares with the memory limit.
enum class EnforcedMetric {
  none,
  rss_sum,
  address_space,
  cgroup_charge,      // By the kernel, which reclaims page cache before it kills.
  charge_with_cache,  // By a scheduler that polls the cgroup's charge, page cache included.
};
constexpr auto get_enum_names(EnforcedMetric) {
  return std::array{"nothing", "rss_sum", "address_space", "cgroup_charge", "charge_with_cache"};
}

// How much of a job was measured. Unless it is `complete`, the peak is a lower bound.
enum class Coverage {
  complete,
  partial,     // Some processes were not visible, as under `run -- srun app`.
  unfinished,  // The job is still running, or the wrapper was killed with it.
};
constexpr auto get_enum_names(Coverage) { return std::array{"complete", "partial", "unfinished"}; }

// What a reported peak measures.
enum class PeakKind {
  resident,         // The whole job: a polled RSS sum or a cgroup counter, depending on the site.
  rss_sum,          // The whole job, with shared pages counted once for each process.
  address_space,    // The whole job's virtual size, resident or not.
  largest_task,     // One of several tasks, so a lower bound.
  largest_process,  // One process, so a lower bound if there were more.
  largest_step,     // One of several Slurm steps that may have run at once, so a lower bound.
};
constexpr auto get_enum_names(PeakKind) {
  return std::array{"resident",     "rss_sum",         "address_space",
                    "largest_task", "largest_process", "largest_step"};
}

// One attempt of one job. Sizes are totals for the job. An empty string or optional is unknown.
struct JobAttempt {
  std::optional<Scheduler> scheduler;
  std::string cluster;
  std::string id;  // In the scheduler's notation, with any array index: 48213[7], 846_2.
  std::string name;
  std::string user;
  std::string group;
  std::string account;
  std::string queue;
  std::string hosts;  // Unique and comma-separated, in the scheduler's notation.

  std::optional<Timestamp> submit;
  std::optional<Timestamp> start;
  std::optional<Timestamp> end;
  std::optional<Seconds> assumed_offset;  // The UTC offset that was applied to a local `start`.
  bool times_estimated = false;           // By a hook inside the job, to about a minute.
  std::optional<Seconds> elapsed;
  ResourceRecord<Seconds> wall_time;
  std::optional<Seconds> cpu_time;
  ResourceRecord<int> cores;
  std::optional<int> nodes;

  ResourceRecord<Bytes> memory;
  std::optional<Bytes> reported_peak;      // Reported by the scheduler.
  PeakKind reported_kind{};                // Of reported_peak.
  std::optional<Bytes> measured_peak;      // Measured by jobfit.
  std::optional<Coverage> coverage;        // Of measured_peak.
  std::optional<EnforcedMetric> enforced;  // If a measurement detected it.
  std::optional<Bytes> enforced_peak;      // The measured peak of the `enforced` metric.
  std::optional<Bytes> input_size;

  std::optional<State> state;
  std::optional<int> exit_code;  // Shell convention: 128 + N after signal N.

  ResourceRecord<int> gpus;  // A MIG slice counts as one.
  GpuUsage reported_gpu_usage;
  GpuUtilizationKind reported_gpu_kind{};  // Of reported_gpu_usage.utilization.
  GpuUsage measured_gpu_usage;
};

}  // namespace jobfit
