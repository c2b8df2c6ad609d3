#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/guard_action.hpp"
#include "model/job_attempt.hpp"
#include "model/memory_setting.hpp"
#include "model/stage.hpp"
#include "model/timeline.hpp"

namespace jobfit {

// The job information that is available to a process inside the job.
struct JobContext {
  Scheduler scheduler{};
  std::string cluster;
  std::string id;  // In the notation of the scheduler's records, with any array index.
  std::string name;
  std::string queue;
  std::string account;
  std::string step;          // The Slurm step, if any.
  std::optional<int> cores;  // On all hosts.
  std::optional<int> host_cores;
  std::optional<int> nodes;
  std::optional<Bytes> request;  // The job's total.
  std::optional<Bytes> host_request;
  std::optional<Bytes> host_limit;
  std::optional<EnforcedMetric> enforced;
  std::optional<Bytes> original_request;  // Set if jobfit replaced the request.
  std::optional<Bytes> input_size;        // As passed to `submit`.
  std::optional<Timestamp> deadline;      // When the time limit expires.
  std::optional<int> gpus;                // On all hosts.
  std::optional<int> host_gpus;
};

// One instance of a command that srun or mpirun launched in parallel.
struct Rank {
  int index = 0;
  std::optional<int> count;
  std::string launch_id;  // Shared by all ranks, if the launcher provides an ID.
};

// Why a wrapper's own coverage is partial.
enum class CoverageGap {
  remote_tasks,         // Tasks that have records of their own. Those records close this gap.
  unmeasured_launcher,  // A launcher started tasks without a wrapper.
  running_orphan,       // A descendant was still running when the command exited.
  pipeline_stage,       // Another stage of the command's pipeline has no wrapper.
  job_script,           // The job's script runs other commands without a wrapper.
  missed_processes,     // The sampler could not observe some processes, or some of the time.
};
constexpr auto get_enum_names(CoverageGap) {
  return std::array{"remote_tasks",   "unmeasured_launcher", "running_orphan",
                    "pipeline_stage", "job_script",          "missed_processes"};
}

enum class PeakBasis {
  sampled,     // Observed in a sample.
  high_water,  // Reached between samples, and recovered from the kernel's high-water marks.
};
constexpr auto get_enum_names(PeakBasis) { return std::array{"sampled", "high_water"}; }

// The peak required memory and its uncertainty: lower_bound <= value <= upper_bound.
struct Peak {
  Bytes value;
  Bytes lower_bound;
  Bytes upper_bound;  // The maximum that is consistent with the counters.
  PeakBasis basis{};
  Seconds time{};
  MemoryUsage usage;  // The breakdown of `value`.
  int process_count = 0;
};

// The total memory of all processes with one name.
struct ProgramMemoryUsage {
  std::string name;
  int process_count = 0;
  Bytes required;
};

// Sums `programs` by name, and returns the five largest in descending order.
std::vector<ProgramMemoryUsage> select_largest_programs(std::vector<ProgramMemoryUsage> programs);

// The counters of the job's cgroup on this host. They cover the whole job, not only the command.
struct CgroupStats {
  int version = 2;
  Bytes peak_required;            // Anonymous, shared and swap.
  Bytes peak_charge;              // The kernel's charge, including page cache.
  Bytes peak_kernel;              // Page tables and similar: charged, and not reclaimable.
  int oom_kills = 0;              // While the command ran.
  bool limit_caused_oom = false;  // Otherwise any kill was a host-wide OOM.
};

// The usual interval between the checkpoints of a wrapper that has run for `age`.
Seconds compute_checkpoint_interval(Seconds age, int rank_count);

// One command on one host, measured by `jobfit run`, or one job on one host, measured by the agent.
struct Measurement {
  std::string id;         // Unique, and the same in every checkpoint.
  std::string parent_id;  // The ID of an enclosing measurement that also counts these processes.
  std::string name;
  std::string user;
  std::string host;
  std::optional<JobContext> job;
  std::optional<EnforcedMetric> site_enforced;  // Outside a job: that of the installed scheduler.
  std::optional<Rank> rank;
  std::optional<Bytes> input_size;
  std::optional<double> problem_size;

  Instant start;
  Seconds elapsed{};
  Coverage coverage = Coverage::unfinished;
  std::vector<CoverageGap> coverage_gaps;    // Unique.
  int launch_count = 0;                      // The launches behind CoverageGap::remote_tasks.
  bool is_whole_script = false;              // The command is the job's script.
  bool has_explicit_name = false;            // `name` is from --name.
  std::optional<Bytes> address_space_limit;  // The command's RLIMIT_AS: ulimit -v.
  std::optional<int> exit_code;              // Shell convention; absent until the command exits.
  std::optional<int> signal;                 // The signal that terminated the command.
  std::vector<int> signals_received;
  std::optional<Bytes> wrapper_limit;  // run --limit
  bool exceeded_wrapper_limit = false;

  Peak peak;
  MemoryUsage maximums;                      // The maximum of each counter, taken independently.
  std::vector<ProgramMemoryUsage> programs;  // At the peak, largest first.
  int max_process_count = 0;
  Seconds cpu_time{};
  std::optional<Bytes> bytes_read;  // Through system calls, from any kind of file.
  std::optional<Bytes> bytes_written;
  std::optional<CgroupStats> cgroup;
  std::optional<Bytes> host_memory;
  int host_oom_kills = 0;  // Of any process on the host, while the command ran.
  Timeline timeline;
  std::vector<Stage> stages;  // In order of start.
  std::vector<MemorySetting> settings;
  std::optional<GpuMeasurement> gpu;  // Absent on a host without an NVIDIA GPU.

  bool by_agent = false;          // The agent detects the end of a job, but not its exit status.
  bool is_user_writable = false;  // Read from its user's own directory of a shared store's spool.
  std::vector<GuardAction> actions;

  Instant end() const { return start + duration_cast<Instant::duration>(elapsed); }
  // Whether checkpoints are so overdue at `time` that the wrapper must have been killed.
  bool is_abandoned(Instant time) const;
  bool has_ended() const { return exit_code || (by_agent && coverage != Coverage::unfinished); }
  // Empty if the agent detected the end of the job but not its cause.
  std::optional<State> get_state() const;
};

// The key of related records: the job ID, else the launch ID of the rank, else "".
std::string get_group_key(const Measurement& measurement);

}  // namespace jobfit
