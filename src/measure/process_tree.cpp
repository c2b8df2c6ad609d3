#include "measure/process_tree.hpp"

#include <algorithm>

namespace jobfit {
namespace {

bool has_called_exec(const ProcessStat& previous, const ProcessStat& current) {
  // While exec frees the old image, startstack is 0 and vsize is very small.
  const bool is_in_progress = previous.start_stack != 0 && current.start_stack == 0 &&
                              current.vsize > Bytes() && current.vsize < previous.vsize / 8;
  return is_in_progress || (previous.fork_no_exec && !current.fork_no_exec) ||
         (previous.start_stack != 0 && current.start_stack != 0 &&
          previous.start_stack != current.start_stack);
}

// A vfork child reports its parent's counters. Without kcmp, equal counters identify such a child,
// because fork leaves a child's file pages unmapped.
bool shares_parent_memory(const ProcFs& proc, pid_t child, const MemoryCounters& counters,
                          const Process* parent) {
  if (parent == nullptr || !parent->current) return false;
  return proc.shares_address_space(child, parent->memory_tid)
      .value_or(counters.file == parent->current->file &&
                counters.vm_size == parent->current->vm_size);
}

}  // namespace

ProcessTree::ProcessTree(ProcFs& proc, Root root)
    : proc_(proc),
      root_(std::move(root)),
      can_list_children_(root_.follows_children && proc.can_list_children(root_.pid)),
      last_pid_(proc.read_last_pid()) {}

const Process* ProcessTree::find_process(pid_t pid) const {
  const auto found = by_pid_.find(pid);
  return found == by_pid_.end() ? nullptr : found->second;
}

void ProcessTree::refresh_processes() {
  processes_.remove_if([](const Process& process) { return process.is_dead; });
  has_run_ = has_hidden_process_ = false;
  for (Process& process : processes_) {
    has_hidden_process_ |= process.is_hidden;
    process.previous_cpu_clock = process.cpu_clock.value_or(process.previous_cpu_clock);
    process.previous = process.current;
    process.previous_faults = process.stat.faults;
  }

  if (root_.get_new_pids) {
    for (const pid_t pid : root_.get_new_pids()) add_process(pid);
  }

  // A new child requires a newly allocated PID. A process becomes visible shortly after its PID is
  // allocated, so discovery also runs on the following refresh.
  const auto previous_pid = std::exchange(last_pid_, proc_.read_last_pid());
  const bool host_forked = !last_pid_ || last_pid_ != previous_pid;
  const bool should_discover = std::exchange(host_forked_previously_, host_forked) || host_forked;
  unsampled_forks_ = std::max(last_pid_.value_or(0) - previous_pid.value_or(0), 0);

  // Reclaim and swapping also change idle processes, so force reads in round-robin order.
  constexpr int kForcedReadPeriod = 4;
  const bool should_force = ++refresh_count_ % kForcedReadPeriod == 0;
  const Process* forced = nullptr;
  if (should_force && !processes_.empty()) {
    forced = &*std::next(processes_.begin(),
                         refresh_count_ / kForcedReadPeriod % std::ssize(processes_));
  }

  Pass pass = poll_processes(should_discover || should_force, forced);
  for (int retry = 0; root_.follows_children && retry < (pass.is_consistent ? 2 : 5); ++retry) {
    if (pass.is_consistent && pass.is_fast) break;
    pass = poll_processes(true, nullptr);
  }
  is_consistent_ = pass.is_consistent;
  update_totals();
}

// Reaping moves a process's faults to its parent, which may have been read already.
ProcessTree::Pass ProcessTree::poll_processes(bool should_discover, const Process* forced) {
  using std::chrono::steady_clock;
  const auto start = steady_clock::now();
  const std::int64_t initial_reaped_faults = (reaped_ = root_.get_reaped_usage()).faults;
  if (should_discover && can_list_children_) {
    for (const pid_t child : proc_.list_children(root_.pid, 1)) add_process(child);
  }
  if (root_.follows_children && (has_hidden_process_ || (should_discover && !can_list_children_)))
    scan_for_children();

  bool is_consistent = true;
  int updated_count = 0;
  for (Process& process : processes_) {  // The list grows as children are found.
    if (process.is_dead) continue;
    const auto cpu_clock = proc_.read_cpu_clock(process.pid);
    if (cpu_clock && cpu_clock == process.cpu_clock && process.current && &process != forced)
      continue;
    has_run_ |= !cpu_clock || cpu_clock != process.cpu_clock;
    process.cpu_clock = cpu_clock;
    // Children first: the parent's counters then cover all that they inherited.
    if (can_list_children_ && (should_discover || process.stat.thread_count == 0)) {
      for (const pid_t child : proc_.list_children(process.pid, process.stat.thread_count))
        add_process(child);
    }
    const bool was_hidden = process.is_hidden;
    update_process(process);
    is_consistent &= !process.is_dead && process.is_hidden == was_hidden;
    ++updated_count;
  }
  const bool is_fast =
      updated_count < 2 || steady_clock::now() - start < Seconds(2e-3 + updated_count * 1e-3);
  return {is_consistent && root_.get_reaped_usage().faults == initial_reaped_faults, is_fast};
}

void ProcessTree::add_process(pid_t pid) {
  if (by_pid_.contains(pid) || root_.is_excluded(pid)) return;
  by_pid_[pid] = &processes_.emplace_back(Process{.pid = pid, .memory_tid = pid});
}

// Reads the stat of each new process on the host once, where /proc/PID/task/TID/children is
// missing or hidden.
void ProcessTree::scan_for_children() {
  std::vector<pid_t> pids = proc_.list_numeric_entries(".");
  std::ranges::sort(pids);
  std::vector<std::tuple<std::uint64_t, pid_t, pid_t>> new_processes;
  std::erase_if(pids, [&](pid_t pid) {
    if (std::ranges::binary_search(scanned_pids_, pid)) return false;
    const auto stat = proc_.read_stat(pid);
    if (stat) new_processes.emplace_back(stat->start_time, pid, stat->ppid);
    return !stat && has_hidden_process_;  // The child of a hidden process is hidden until its exec.
  });
  std::ranges::sort(new_processes);
  for (const auto& [start_time, pid, ppid] : new_processes) {
    if (ppid == root_.pid || by_pid_.contains(ppid)) add_process(pid);
  }
  scanned_pids_ = std::move(pids);
}

void ProcessTree::update_process(Process& process) {
  // Read stat before status, so that an exec between the two causes an underestimate.
  auto stat = proc_.read_stat(process.pid);
  const bool is_known = process.stat.thread_count > 0;
  if (!stat && root_.follows_children && proc_.has_process(process.pid)) {
    mark_hidden(process);
  } else if (!stat || stat->state == 'X' ||
             (is_known && stat->start_time != process.stat.start_time)) {
    mark_reaped(process);
  } else if (is_known && has_called_exec(process.stat, *stat)) {
    mark_dead(process);
    add_process(process.pid);
    processes_.back().previous_faults = process.previous_faults;
  } else {
    const bool is_unchanged = process.current && stat->faults == process.stat.faults &&
                              stat->rss == process.stat.rss && stat->vsize == process.stat.vsize &&
                              process.memory_tid == process.pid;
    process.stat = std::move(*stat);
    process.is_hidden = false;
    if (!is_unchanged) read_counters(process);
  }
}

void ProcessTree::read_counters(Process& process) {
  auto counters = proc_.read_status(process.memory_tid);
  if (!counters && process.stat.thread_count > 1) {
    const auto threads = proc_.list_numeric_entries(fmt("{}/task", process.pid));
    if (!threads.empty()) counters = proc_.read_status(process.memory_tid = threads.back());
  }
  if (counters && !process.current && process.stat.fork_no_exec) {
    // Reread: a vfork child may have called exec since, and left its parent's address space.
    const bool is_vfork_child =
        shares_parent_memory(proc_, process.pid, *counters, find_process(process.stat.ppid));
    counters = is_vfork_child ? std::nullopt : proc_.read_status(process.memory_tid);
  }
  if (counters && !counters->has_rss_breakdown) {
    // Without RssShmem only smaps separates shmem from files, so read it when their sum changes.
    const MemoryCounters previous = process.current.value_or(MemoryCounters{});
    const Bytes delta = counters->file - previous.file - previous.shmem;
    const bool has_drifted =
        std::max(delta, Bytes() - delta) > std::max(counters->file / 200, kKiB * 256);
    const auto smaps = has_drifted && counters->file > kMiB * 4
                           ? proc_.read_smaps(process.memory_tid)
                           : std::nullopt;
    counters->shmem = std::min(smaps ? smaps->shmem : previous.shmem, counters->file);
    counters->file -= counters->shmem;
  }
  process.current = counters;
}

void ProcessTree::mark_hidden(Process& process) {
  if (std::exchange(process.is_hidden, true)) return;
  has_hidden_process_ = true;
  scanned_pids_.clear();
  // A fork usually becomes hidden by executing a setuid program, which frees the inherited pages.
  if (process.stat.fork_no_exec) process.current.reset();
}

void ProcessTree::mark_reaped(Process& process) {
  dead_cpu_time_ += process.stat.cpu_time;
  // Mirror the kernel's accounting, so that the sampled faults do not later appear as unsampled.
  const auto parent = by_pid_.find(process.stat.ppid);
  if (parent != by_pid_.end() && parent->second->is_hidden)
    parent->second->stat.child_faults += process.stat.faults + process.stat.child_faults;
  mark_dead(process);
}

void ProcessTree::mark_dead(Process& process) {
  process.is_dead = true;
  process.current.reset();
  by_pid_.erase(process.pid);
  // The faults have moved to the parent, whose CPU clock can lag by a tick while it runs.
  if (const auto parent = by_pid_.find(process.stat.ppid); parent != by_pid_.end())
    parent->second->cpu_clock.reset();
}

void ProcessTree::update_totals() {
  std::int64_t fault_count = reaped_.faults;
  Bytes sampled_faulted;
  Seconds sampled_cpu_time = dead_cpu_time_;
  Seconds accounted_cpu_time = reaped_.cpu_time;
  changed_ = false;
  exit_count_ = static_cast<int>(std::ranges::count_if(processes_, &Process::has_exited));
  for (const Process& process : processes_) {
    changed_ |=
        process.current != process.previous || process.stat.faults != process.previous_faults;
    if (process.is_dead) continue;
    fault_count += process.stat.faults + process.stat.child_faults;
    sampled_cpu_time += process.stat.cpu_time;
    accounted_cpu_time += process.stat.cpu_time + process.stat.child_cpu_time;
    if (!process.current) continue;
    // After an exec, faults in excess of the new image's RSS belong to the old image.
    const bool is_after_exec = process.is_new() && process.previous_faults > 0;
    sampled_faulted += is_after_exec ? std::min(process.faulted_bytes(), process.current->rss())
                                     : process.faulted_bytes();
    if (process.is_new()) last_fork_refresh_ = refresh_count_;
    if (process.is_new() && !is_after_exec) unsampled_forks_ = std::max(unsampled_forks_ - 1, 0);
  }
  // An inconsistent pass may count a child's faults twice: in the child and in its parent.
  const Bytes faulted = get_page_size() * (fault_count - total_faults_);
  unsampled_faulted_ = is_consistent_ ? clamp_to_zero(faulted - sampled_faulted) : Bytes();
  const std::int64_t sampled_count =
      total_faults_ + sampled_faulted.count() / get_page_size().count();
  // During reaping, faults may briefly be in neither process. Their reappearance is not growth.
  const bool is_reap_pending = std::ranges::any_of(processes_, &Process::is_dead);
  total_faults_ =
      is_consistent_ ? std::max(fault_count, is_reap_pending ? sampled_count : 0) : sampled_count;
  if (exit_count_ == 0 && unsampled_faulted_ > Bytes()) last_fork_refresh_ = refresh_count_;
  // A parent that ignores SIGCHLD accumulates no child times, so also use the sampled times.
  cpu_time_ = std::max(
      {cpu_time_, sampled_cpu_time, is_consistent_ ? accounted_cpu_time : reaped_.cpu_time});
}

}  // namespace jobfit
