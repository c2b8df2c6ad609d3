#include "measure/process_classifier.hpp"

#include <unistd.h>

#include <set>

#include "base/string_scanning.hpp"
#include "base/text.hpp"
#include "measure/host_state.hpp"
#include "model/job_id.hpp"
#include "schedulers/backend.hpp"

namespace jobfit {
namespace {

// A job's process is attached to its cgroup, and calls setuid, some time after it is forked.
constexpr Seconds kCgroupAttachTimeout{3};
constexpr Seconds kSetuidTimeout{10};
constexpr Seconds kListingInterval{15};
constexpr int kMaxProbedPids = 2000;  // Above this, listing /proc is cheaper.

// Any user can set comm, so only processes of root or of jobfit's effective user match.
std::optional<Scheduler> match_job_daemon(const ProcessStat& stat, uid_t uid) {
  if (stat.comm.empty() || (uid != 0 && uid != geteuid())) return std::nullopt;
  for (const SchedulerBackend* backend : get_backends()) {
    if (backend->daemon.name == stat.comm) return backend->scheduler;
  }
  return std::nullopt;
}

// A process may enter a job's cgroup as root, and become the job's owner later.
bool can_change_owner(const ProcessSetId& set_id) { return set_id.is_job() && set_id.uid == 0; }

std::string_view get_digits_after(std::string_view text, std::string_view prefix) {
  if (prefix.empty() || !text.starts_with(prefix)) return {};
  text.remove_prefix(prefix.size());
  return text.substr(0, text.find_first_not_of("0123456789"));
}

std::optional<ProcessSetId> make_job_set_id(Scheduler scheduler, std::string_view id) {
  if (!is_job_id(id) || id.size() > 100) return std::nullopt;
  return ProcessSetId{scheduler, std::string(id)};
}

}  // namespace

std::optional<ProcessSetId> find_job_in_cgroups(std::string_view text) {
  for (const std::string_view line : split(text, '\n')) {
    // Under systemd a user can create cgroups of any name below their own slice.
    const auto cgroup = line.contains("/user.slice/") ? std::nullopt : find_job_cgroup(line);
    if (cgroup && !cgroup->job_id.empty())
      return make_job_set_id(cgroup->scheduler, cgroup->job_id);
  }
  return std::nullopt;
}

const ProcessClassifier::ClassifiedProcess* ProcessClassifier::find_process(pid_t pid) const {
  const auto found = entries_.find(pid);
  return found != entries_.end() && found->second.is_classified ? &found->second.process : nullptr;
}

std::vector<ProcessClassifier::ClassifiedProcess> ProcessClassifier::classify_new_processes(
    Seconds time) {
  std::vector<pid_t> due_pids = list_new_pids(time);
  std::erase_if(pending_pids_, [&](pid_t pid) {
    const auto entry = entries_.find(pid);
    if (entry != entries_.end() && entry->second.next_check > time) return false;
    due_pids.push_back(pid);
    return true;
  });
  std::map<std::pair<std::uint64_t, pid_t>, ProcessStat> by_start_time;
  for (const pid_t pid : due_pids) {
    if (auto stat = proc_.read_stat(pid))
      by_start_time.try_emplace({stat->start_time, pid}, std::move(*stat));
  }
  std::vector<ClassifiedProcess> new_processes;
  for (const auto& [key, stat] : by_start_time) {
    const pid_t pid = key.second;
    const ClassifiedProcess* known = find_process(pid);
    const bool is_known = known != nullptr && known->start_time == stat.start_time;
    if (is_known && !can_change_owner(known->set_id)) continue;
    const auto previous_id = is_known ? std::optional(known->set_id) : std::nullopt;
    classify_process(pid, stat, time);
    const ClassifiedProcess* classified = find_process(pid);
    if (classified != nullptr && classified->set_id != previous_id)
      new_processes.push_back(*classified);
  }
  return new_processes;
}

// PIDs are allocated in order, so only those allocated since the last but one call can be new. The
// extra call is needed because a process becomes visible shortly after its PID is allocated.
std::vector<pid_t> ProcessClassifier::list_new_pids(Seconds time) {
  const auto from_pid = std::exchange(previous_last_pid_, last_pid_);
  last_pid_ = proc_.read_last_pid();
  const bool is_monotonic = from_pid && last_pid_ && *from_pid <= *last_pid_;
  std::vector<pid_t> pids;
  if (is_monotonic && *last_pid_ - *from_pid < kMaxProbedPids && time < next_listing_ &&
      proc_.is_real()) {
    for (pid_t pid = *from_pid + 1; pid <= *last_pid_; ++pid) {
      if (proc_.read_cpu_clock(pid)) pids.push_back(pid);  // A TID has no process CPU clock.
    }
    return pids;
  }
  next_listing_ = time + kListingInterval;
  pids = proc_.list_numeric_entries(".");
  std::ranges::sort(pids);
  std::erase_if(entries_,
                [&](const auto& entry) { return !std::ranges::binary_search(pids, entry.first); });
  std::erase_if(pids, [&](pid_t pid) {
    const bool maybe_reused = from_pid && last_pid_ &&
                              (is_monotonic ? pid > *from_pid && pid <= *last_pid_
                                            : pid > *from_pid || pid <= *last_pid_);
    return !maybe_reused && entries_.contains(pid);
  });
  return pids;
}

void ProcessClassifier::classify_process(pid_t pid, const ProcessStat& stat, Seconds time) {
  const auto uid_field = find_keyed_number(proc_.read_record(fmt("{}/status", pid)), "Uid:");
  if (!uid_field) return;
  const auto uid = static_cast<uid_t>(*uid_field);
  Entry& entry = entries_[pid];
  if (entry.process.pid == 0 || entry.process.start_time != stat.start_time) {
    entry = {.started_at = time - get_process_age(proc_, stat.start_time)};
  }
  entry.job_daemon = match_job_daemon(stat, uid);
  const auto job = entry.job_daemon ? std::nullopt : find_job(pid, stat, uid);
  entry.process = {job.value_or(ProcessSetId{}), pid, stat.start_time, stat.fork_no_exec};
  const auto parent = entries_.find(stat.ppid);
  // In a rootless container, a job's processes run under the owner's subordinate UIDs.
  const ProcessSetId* parent_id =
      parent != entries_.end() ? &parent->second.process.set_id : nullptr;
  const bool inherits_uid = job && uid != 0 && parent_id != nullptr &&
                            parent_id->job_id == job->job_id && parent_id->uid != 0;
  entry.process.set_id.uid = inherits_uid ? parent_id->uid : uid;

  const Seconds age = time - entry.started_at;
  const bool is_daemon_child = parent != entries_.end() && parent->second.job_daemon;
  entry.is_classified =
      job || (!entry.job_daemon && !is_daemon_child && age > kCgroupAttachTimeout);
  const bool is_starting = stat.fork_no_exec || age < kSetuidTimeout;
  if (entry.is_classified && !(can_change_owner(entry.process.set_id) && is_starting)) return;
  // A job daemon's child may wait for a long prolog before it executes the job.
  entry.next_check =
      time + std::min(age / 4, Seconds(is_daemon_child && stat.fork_no_exec ? 2 : 600));
  if (!std::ranges::contains(pending_pids_, pid)) pending_pids_.push_back(pid);
}

std::optional<ProcessSetId> ProcessClassifier::find_job(pid_t pid, const ProcessStat& stat,
                                                        uid_t uid) {
  const auto found = entries_.find(stat.ppid);
  const Entry* parent = found != entries_.end() ? &found->second : nullptr;
  if (parent != nullptr && parent->job_daemon && !stat.comm.empty() &&
      stat.comm == get_backend(*parent->job_daemon).daemon.helper_name) {
    entries_[pid].job_daemon = parent->job_daemon;
    return std::nullopt;
  }
  if (auto job = find_job_in_cgroups(proc_.read_text(fmt("{}/cgroup", pid)))) return job;
  if (parent != nullptr && parent->process.set_id.is_job()) return parent->process.set_id;
  if (parent == nullptr || !parent->job_daemon) {
    return stat.ppid == 1 ? find_orphan_job(pid, uid) : std::nullopt;
  }
  const Scheduler scheduler = *parent->job_daemon;
  const std::string title_job_id(get_digits_after(proc_.read_text(fmt("{}/cmdline", stat.ppid)),
                                                  get_backend(scheduler).daemon.title_prefix));
  auto job = find_job_in_environment(pid, scheduler);
  if (title_job_id.empty() || (job && matches_job_id(title_job_id, job->job_id))) return job;
  return make_job_set_id(scheduler, title_job_id);
}

// The environment supplies only the job id. The owner and the rest come from the scheduler.
std::optional<ProcessSetId> ProcessClassifier::find_job_in_environment(pid_t pid,
                                                                       Scheduler scheduler) {
  const JobDaemonPattern& pattern = get_backend(scheduler).daemon;
  const std::string_view block = proc_.read_text(fmt("{}/environ", pid));
  std::string id(find_list_value(block, pattern.id_variable, '\0'));
  if (const auto index = parse_number<int>(find_list_value(block, pattern.index_variable, '\0'));
      index > 0 && !pattern.index_variable.empty()) {
    id += fmt("{}{}{}", pattern.index_prefix, *index, pattern.index_suffix);
  }
  return make_job_set_id(scheduler, id);
}

// For a process reparented to init before it was seen. It can only join a local job of `uid`.
std::optional<ProcessSetId> ProcessClassifier::find_orphan_job(pid_t pid, uid_t uid) {
  std::set<ProcessSetId> user_jobs;
  for (const auto& [other_pid, entry] : entries_) {
    const ProcessSetId& set_id = entry.process.set_id;
    if (set_id.is_job() && set_id.uid == uid) user_jobs.insert(set_id);
  }
  if (user_jobs.empty()) return std::nullopt;
  const Scheduler scheduler = *user_jobs.begin()->scheduler;
  auto job = find_job_in_environment(pid, scheduler);
  if (job) job = {scheduler, job->job_id, uid};
  return job && user_jobs.contains(*job) ? job : std::nullopt;
}

}  // namespace jobfit
