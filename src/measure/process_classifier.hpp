#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "measure/proc_fs.hpp"
#include "model/job_attempt.hpp"

namespace jobfit {

// Identifies one user's processes in one job or, if `scheduler` is absent, outside all jobs.
struct ProcessSetId {
  std::optional<Scheduler> scheduler;
  std::string job_id;  // The node's id for the job: the raw id for a Slurm array task.
  uid_t uid = 0;

  bool is_job() const { return scheduler.has_value(); }
  auto operator<=>(const ProcessSetId&) const = default;
};

// Finds a job in `text`, the contents of /proc/PID/cgroup. Leaves `uid` unset.
std::optional<ProcessSetId> find_job_in_cgroups(std::string_view text);

// Assigns each process on the host to a process set. A job is identified by its cgroup or, without
// one, by descent from the scheduler's job daemon. The daemons belong to no set.
class ProcessClassifier {
 public:
  struct ClassifiedProcess {
    ProcessSetId set_id;
    pid_t pid = 0;
    std::uint64_t start_time = 0;
    bool fork_no_exec = false;
  };

  explicit ProcessClassifier(ProcFs& proc) : proc_(proc) {}

  // Returns the processes classified since the previous call, parents first. Costs one small read
  // if the host has started no process.
  std::vector<ClassifiedProcess> classify_new_processes(Seconds time);

  // Returns the last classified process with this `pid`, which may have exited since.
  const ClassifiedProcess* find_process(pid_t pid) const;

 private:
  struct Entry {
    ClassifiedProcess process;
    bool is_classified = false;
    std::optional<Scheduler> job_daemon;  // Set if the process is a scheduler's job daemon.
    Seconds started_at{};
    Seconds next_check{};
  };

  std::vector<pid_t> list_new_pids(Seconds time);
  void classify_process(pid_t pid, const ProcessStat& stat, Seconds time);
  std::optional<ProcessSetId> find_job(pid_t pid, const ProcessStat& stat, uid_t uid);
  std::optional<ProcessSetId> find_job_in_environment(pid_t pid, Scheduler scheduler);
  std::optional<ProcessSetId> find_orphan_job(pid_t pid, uid_t uid);

  ProcFs& proc_;
  std::unordered_map<pid_t, Entry> entries_;
  std::vector<pid_t> pending_pids_;
  std::optional<pid_t> last_pid_;
  std::optional<pid_t> previous_last_pid_;
  Seconds next_listing_{};
};

}  // namespace jobfit
