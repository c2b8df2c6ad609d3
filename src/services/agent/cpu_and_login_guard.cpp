#include "services/agent/cpu_and_login_guard.hpp"

#include <csignal>

#include "measure/process_info.hpp"
#include "services/agent/memory_guard.hpp"
#include "services/agent/process_control.hpp"

namespace jobfit {

CpuAndLoginGuard::CpuAndLoginGuard(const Config& config, ActionLogger& logger, int core_count)
    : logger_(logger),
      core_count_(core_count),
      max_cpu_step_(config.get_enum<GuardStep>("guard.cpu")),
      max_login_step_(config.get_enum<GuardStep>("login.action")),
      limits_(LoginLimits::from_config(config)),
      first_uid_(
          static_cast<uid_t>(std::min(config.get<double>("login.first_uid").value_or(1000), 4e9))),
      escalation_interval_(
          std::max(config.get<double>("guard.patience_seconds").value_or(300), 1.0)),
      grace_period_(MemoryPolicy::from_config(config).grace_period),
      escalation_(escalation_interval_) {}

bool CpuAndLoginGuard::has_login_limits(const ProcessSetId& set_id) const {
  return limits_.has_limits() && !set_id.is_job() && set_id.uid >= first_uid_ && set_id.uid != 0;
}

void CpuAndLoginGuard::poll_host(NodeMonitor& monitor) {
  const Seconds time = monitor.time();
  std::erase_if(kill_deadlines_, [&](const auto& entry) {
    if (time >= entry.second) send_signal(monitor.proc(), entry.first, SIGKILL);
    return time >= entry.second;
  });
  if (time - polled_at_ < get_poll_interval()) return;
  check_jobs(monitor, time);
  CpuTimes cpu_times;
  for (ProcessSet& set : monitor.process_sets()) {
    if (has_login_limits(set.id()) && set.is_login_account() && !set.has_ended())
      check_user(monitor.proc(), set, time, cpu_times);
  }
  cpu_times_ = std::move(cpu_times);
  polled_at_ = time;
}

void CpuAndLoginGuard::check_jobs(NodeMonitor& monitor, Seconds time) {
  ProcFs& proc = monitor.proc();
  std::vector<ProcessSet*> jobs;
  std::vector<JobHostUsage> usages;
  for (ProcessSet& set : monitor.process_sets()) {
    if (!set.is_running_job()) continue;
    usages.push_back(jobs.emplace_back(&set)->get_view()->usage);
  }
  const auto victim = select_cpu_victim(usages, read_load_average(proc), core_count_);
  if (!victim) return;
  const JobView& job = *jobs[victim->index]->get_view();
  // The job may have been given more cores. The next poll uses the scheduler's response.
  monitor.refresh_allocation(*jobs[victim->index], kMaxCurrentAllocationAge);
  if (job.is_stale ||
      now() - job.allocation_fetched_at > get_poll_interval() + kMaxCurrentAllocationAge)
    return;
  const auto step = escalation_.record_violation(fmt("job {}", job.serial), time);
  if (!step) return;
  const bool enforced = step <= max_cpu_step_;
  logger_.report_action(make_log_subject(proc, job),
                        {now(), victim->cause, *step, enforced, victim->evidence});
  for (const JobView::Member& member : job.members) {
    if (enforced && step == GuardStep::confine)
      restrict_affinity(proc, member.id, *job.usage.cores, job.serial);
    if (enforced && step == GuardStep::terminate) terminate_process(proc, member.id, time);
  }
}

void CpuAndLoginGuard::check_user(ProcFs& proc, ProcessSet& user, Seconds time,
                                  CpuTimes& cpu_times) {
  user.collect_sample(time);
  std::vector<ProcessId> ids;
  std::vector<LoginProcess> processes;
  for (const JobView::Member& member : user.get_view()->members) {
    const ProcessStat& stat = user.sampler().tree().find_process(member.id.pid)->stat;
    const auto previous = cpu_times_.find(member.id);
    const Seconds cpu_delta =
        previous == cpu_times_.end() ? Seconds() : stat.cpu_time - previous->second;
    cpu_times[member.id] = stat.cpu_time;
    ids.push_back(member.id);
    LoginProcess& process = processes.emplace_back(stat.comm, member.footprint.value_or(Bytes()),
                                                   cpu_delta / (time - polled_at_), stat.cpu_time,
                                                   read_process_link(proc, member.id.pid, "exe"));
    // The owner matters only for an exempt name, and reading it may block on a file server.
    if (is_exempt(process, limits_))
      process.is_user_owned = read_executable_owner(proc, member.id.pid) == user.id().uid;
  }
  const auto violation = select_login_victim(processes, user.get_usage().required, limits_);
  if (!violation) return;
  const ProcessId id = ids[violation->index];
  // Limits on totals escalate per user, because the busiest of many equal workers changes at each
  // poll.
  const std::string escalation_key =
      violation->cause == GuardCause::login_time
          ? fmt("process {} {}", id.pid, id.start_time)
          : fmt("user {} {}", user.id().uid, get_enum_name(violation->cause));
  const auto step = escalation_.record_violation(escalation_key, time);
  if (!step) return;
  const bool enforced = step <= max_login_step_;
  logger_.report_action({user.serial(), user.id().uid, user.metadata().user,
                         fmt("process {} ({})", id.pid, processes[violation->index].name),
                         find_error_stream(proc, id.pid)},
                        {now(), violation->cause, *step, enforced, violation->evidence});
  if (enforced && step == GuardStep::confine) lower_priority(proc, id);
  if (enforced && step == GuardStep::terminate) {
    terminate_process(proc, id, time);
    escalation_.remove_offender(escalation_key);
  }
}

void CpuAndLoginGuard::terminate_process(ProcFs& proc, ProcessId process, Seconds time) {
  send_signal(proc, process, SIGTERM);
  kill_deadlines_.try_emplace(process, time + grace_period_);
}

}  // namespace jobfit
