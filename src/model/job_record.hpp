#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/job_attempt.hpp"

namespace jobfit {

// The source location of a record.
struct Origin {
  std::string file;  // Or the command that printed it.
  std::int64_t line = 0;
  std::string_view format;  // A parser's name, such as "sacct".
};

// The resource that a limit applies to. `allocation` is whichever limit refused an allocation.
enum class LimitKind { memory, address_space, wall_time, cpu_time };
constexpr auto get_enum_names(LimitKind) {
  return std::array{"memory", "address_space", "wall_time", "cpu_time"};
}

enum class WorkflowManager { snakemake, nextflow, cromwell };
constexpr auto get_enum_names(WorkflowManager) {
  return std::array{"snakemake", "nextflow", "cromwell"};
}

// The kind of memory error that a job's own output reports.
enum class ProgramError {
  none,                // The output was read, and has no such error.
  refused_allocation,  // The system refused memory.
  killed_process,      // A parent or a launcher reports a SIGKILL, which may have another cause.
  memory_kill,         // A process was killed, and the message names memory as the cause.
  program_limit,       // A limit that the program sets for itself.
  gpu_memory,
  shared_memory,
};
constexpr auto get_enum_names(ProgramError) {
  return std::array{"none",          "refused_allocation", "killed_process", "memory_kill",
                    "program_limit", "gpu_memory",         "shared_memory"};
}

struct OutputScan;  // See analysis/output/output_scan.hpp.

// A job's usage on one host.
struct HostUsage {
  std::string host;
  std::optional<Bytes> memory;
  std::optional<Seconds> cpu_time;
};

// The fields of a scheduler's record beyond JobAttempt, used to classify how the job terminated.
struct Evidence {
  std::string raw_id;  // Slurm's numeric ID of an array task, which also names its cgroup.
  std::optional<WorkflowManager> workflow_manager;  // If set, the job's name is that of its step.

  std::string reason;                   // The scheduler's text: "TERM_MEMLIMIT", "NODE_FAIL".
  std::optional<LimitKind> killed_for;  // The limit that the scheduler reports it enforced.
  std::optional<Bytes> kill_usage;      // The operands of "exceeded memory limit (a > b)".
  std::optional<Bytes> kill_limit;
  std::string cancelled_by;   // A login, a UID, "owner" or "administrator".
  std::optional<int> signal;  // The signal that terminated the job's script.
  // The kernel killed a process in one of the job's Slurm steps. The job may have continued, and
  // under cgroup v2 the cause may be a host-wide OOM.
  bool step_out_of_memory = false;
  // A step has the state "CANCELLED by 0", which is how Slurm records a kill by memory polling.
  bool step_cancelled_by_root = false;

  std::optional<Bytes> average_memory;
  std::optional<Bytes> swap;  // As reported. LSF's value is often address space.
  std::optional<Bytes> address_space;
  std::optional<Bytes> address_space_limit;
  std::optional<Bytes> largest_process;  // From getrusage, so it includes short spikes.
  std::optional<int> process_count;
  std::optional<int> thread_count;
  std::optional<int> task_count;  // In Slurm, of the step with the peak.

  std::optional<double> task_cores_used;  // Mean per task, from checkjob.
  std::optional<double> task_cores_dedicated;
  std::optional<int> nodes_used;      // The maximum over the Slurm steps except `extern`.
  std::vector<HostUsage> hosts;       // Only if the record has usage per host.
  std::optional<Bytes> max_per_node;  // For a multi-node job: an upper bound per node.

  std::optional<int> memory_core_count;  // See MemoryRequest::memory_core_count.
  // Set by RelatedRunIndex if most runs of the same job completed with no larger request.
  std::optional<int> completed_rerun_count;
  std::optional<Bytes> completed_rerun_peak;
  std::string request_form;  // See MemoryRequest::form.

  // From the job's output. `program_error` is absent if no output was read.
  std::optional<ProgramError> program_error;
  std::string error_signature;             // The name of the signature that matched.
  std::optional<Bytes> failed_allocation;  // The size that the error says was refused or needed.
  std::optional<Bytes> program_limit;      // The value of the program's own limit.
  bool is_error_fatal = false;             // The error certainly ended its process.

  std::string gpu_type;                   // The scheduler's name for the model: "a100", "1g.10gb".
  std::optional<Bytes> gpu_memory;        // The capacity of each of the job's GPUs.
  std::optional<Bytes> max_peak_per_gpu;  // An upper bound.

  // These are not stored.
  std::string output_path;  // The file with the job's standard output.
  std::string error_path;   // The file with the job's standard error.
  std::string working_directory;
  std::shared_ptr<const OutputScan> output_scan;
};

// A job as one source reported it.
struct JobRecord {
  JobAttempt job;
  Evidence evidence;
  Origin origin;
};

}  // namespace jobfit
