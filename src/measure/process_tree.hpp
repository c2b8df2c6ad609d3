#pragma once

#include <functional>
#include <list>
#include <unordered_map>

#include "measure/proc_fs.hpp"

namespace jobfit {

// One program image in one process: an exec marks the Process dead and creates another.
struct Process {
  pid_t pid = 0;
  pid_t memory_tid = 0;  // A thread with an address space; the group leader may have exited.
  ProcessStat stat;
  std::optional<MemoryCounters> current;   // Absent for a zombie, and a vfork child before exec.
  std::optional<MemoryCounters> previous;  // At the previous refresh.
  std::int64_t previous_faults = 0;
  std::optional<std::chrono::nanoseconds> cpu_clock;
  std::chrono::nanoseconds previous_cpu_clock{};
  bool is_dead = false;  // Stays in the list until the next refresh.
  // Not dumpable, under the `hidepid` mount option. The counters are the last that were readable.
  bool is_hidden = false;

  bool is_new() const { return current && !previous; }
  bool has_exited() const { return previous && !current; }
  Bytes faulted_bytes() const { return get_page_size() * (stat.faults - previous_faults); }
};

// The resource usage of the children that the root of the tree has reaped.
struct ReapedUsage {
  std::int64_t faults = 0;
  Seconds cpu_time{};
  Bytes max_rss;  // Of the largest single process, at any depth.
};

// The descendants of a process, and their `stat` and `status` counters. Orphans stay in the tree if
// the root is a subreaper.
class ProcessTree {
 public:
  struct Root {
    pid_t pid = 0;
    std::function<bool(pid_t)> is_excluded;  // Whether to skip a child of the root.
    std::function<ReapedUsage()> get_reaped_usage;
    // For an observer: returns the PIDs to start tracking, parents first. May include `pid`.
    std::function<std::vector<pid_t>()> get_new_pids;
    bool follows_children = true;  // Otherwise only `get_new_pids` adds processes.
  };

  ProcessTree(ProcFs& proc, Root root);

  // Rereads the processes that have run since the previous call.
  void refresh_processes();

  // Oldest first, at stable addresses.
  const std::list<Process>& processes() const { return processes_; }
  const Process* find_process(pid_t pid) const;

  // Whether the last refresh found any memory counter changed.
  bool has_changed() const { return changed_; }
  // Whether any process has used CPU time or exited since the previous refresh.
  bool has_run() const { return has_run_; }
  // False if processes kept exiting during the last refresh. The next consistent refresh then
  // reports their faults.
  bool is_consistent() const { return is_consistent_; }
  // Whether the last few refreshes found no sign of a new process.
  bool is_stable() const { return refresh_count_ - last_fork_refresh_ >= 8; }

  // The page faults since the previous refresh, in bytes, of processes that have exited.
  Bytes unsampled_faulted() const { return unsampled_faulted_; }
  // An upper bound on the processes that started and exited between the last two refreshes.
  int unsampled_forks() const { return unsampled_forks_; }
  int exit_count() const { return exit_count_; }
  // `unsampled_faulted`, divided equally among the processes that probably caused it.
  // `unsampled_forks` includes those of other jobs, so it is ignored for a stable tree.
  Bytes faulted_per_exit() const {
    return unsampled_faulted_ / std::max(exit_count_ + (is_stable() ? 0 : unsampled_forks_), 1);
  }

  const ReapedUsage& reaped() const { return reaped_; }
  Seconds cpu_time() const { return cpu_time_; }

 private:
  struct Pass {
    bool is_consistent;  // No process was reaped or became hidden.
    bool is_fast;        // Otherwise the counters are from different times.
  };

  Pass poll_processes(bool should_discover, const Process* forced);
  void add_process(pid_t pid);
  void scan_for_children();
  void update_process(Process& process);
  void read_counters(Process& process);
  void mark_hidden(Process& process);
  void mark_reaped(Process& process);
  void mark_dead(Process& process);
  void update_totals();

  ProcFs& proc_;
  Root root_;
  bool can_list_children_;
  std::list<Process> processes_;
  std::unordered_map<pid_t, Process*> by_pid_;
  std::vector<pid_t> scanned_pids_;
  std::optional<pid_t> last_pid_;
  std::ptrdiff_t refresh_count_ = 0;
  bool host_forked_previously_ = true;
  std::ptrdiff_t last_fork_refresh_ = 0;
  bool changed_ = false;
  bool has_run_ = false;
  bool is_consistent_ = true;
  bool has_hidden_process_ = false;

  ReapedUsage reaped_;
  std::int64_t total_faults_ = 0;
  Bytes unsampled_faulted_;
  int unsampled_forks_ = 0;
  int exit_count_ = 0;
  Seconds dead_cpu_time_{};
  Seconds cpu_time_{};
};

}  // namespace jobfit
