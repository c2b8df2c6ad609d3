#include "services/agent/memory_guard.hpp"

#include <csignal>

#include "analysis/guard/swap_devices.hpp"
#include "services/agent/process_control.hpp"

namespace jobfit {
namespace {

constexpr Seconds kIdleInterval{0.075};
constexpr Seconds kUrgentInterval{0.01};
constexpr Seconds kMaxJobListAge{1};
constexpr Seconds kReclaimDelay{0.2};  // For a job's memory to be reported as free.
constexpr Seconds kExitTimeout{5};     // A process blocked on a file server may never exit.

Bytes compute_non_job_usage(const HostMemory& memory, const HostSnapshot& host) {
  Bytes non_job = memory.used();
  for (const JobHostUsage& job : host.jobs) non_job -= job.required;
  return clamp_to_zero(non_job);
}

bool has_unsignalled_members(const JobView& job, const std::set<ProcessId>& signalled) {
  return std::ranges::any_of(job.members,
                             [&](auto& member) { return !signalled.contains(member.id); });
}

}  // namespace

ActionLogger::Subject make_log_subject(ProcFs& proc, const JobView& job) {
  ActionLogger::Subject subject{job.serial, job.uid, job.usage.user, "job " + job.usage.id};
  for (const JobView::Member& member : job.members | std::views::take(8)) {
    if (subject.stream.empty()) subject.stream = find_error_stream(proc, member.id.pid);
  }
  return subject;
}

MemoryGuard::MemoryGuard(Options options, ActionLogger& logger, JobRequeuer& requeuer)
    : options_(std::move(options)),
      logger_(logger),
      requeuer_(requeuer),
      proc_(options_.proc),
      latest_memory_(read_host_memory(proc_).value_or(HostMemory{})),
      usable_swap_(read_usable_swap(latest_memory_)) {}

Bytes MemoryGuard::read_usable_swap(const HostMemory& memory) {
  return compute_usable_swap(memory.swap_free, proc_.read_text("swaps"));
}

Bytes MemoryGuard::get_available_memory(bool can_swap) const {
  return latest_memory_.available + (can_swap ? usable_swap_ : Bytes());
}

HostSnapshot MemoryGuard::publish_jobs(JobViews jobs, Seconds time) {
  HostSnapshot host;
  for (const auto& job : jobs) host.jobs.push_back(job->usage);
  const bool can_swap = jobs.empty() || std::ranges::any_of(jobs, &JobView::can_swap);
  const std::scoped_lock lock(mutex_);
  const Bytes non_job = compute_non_job_usage(latest_memory_, host);
  const Bytes previous_average = published_ ? published_->non_job_average : non_job;
  const double weight = published_ ? std::min((time - published_->time) / Seconds(60), 1.0) : 1;
  published_ = std::make_shared<const PublishedJobs>(
      std::move(jobs), previous_average + (non_job - previous_average) * weight, can_swap, time,
      std::ranges::any_of(host.jobs, &JobHostUsage::is_limit_held));
  host.memory = {latest_memory_.total, get_available_memory(can_swap)};
  host.non_job_growth = clamp_to_zero(non_job - published_->non_job_average);
  return host;
}

Seconds MemoryGuard::poll_host(Seconds time) {
  const auto memory = read_host_memory(proc_);
  if (!memory) return kIdleInterval;
  const bool has_swap_changed = memory->swap_free != latest_memory_.swap_free ||
                                memory->swap_total != latest_memory_.swap_total;
  const Bytes usable_swap = has_swap_changed ? read_usable_swap(*memory) : usable_swap_;
  std::unique_lock lock(mutex_);
  latest_memory_ = *memory;
  usable_swap_ = usable_swap;
  const std::shared_ptr<const PublishedJobs> published = published_;
  lock.unlock();
  if (!published) return kUrgentInterval;

  const MemoryAvailability availability = update_availability(*memory, published->can_swap, time);
  const PressureLevel level = classify_pressure(availability, options_.policy);
  if (!termination_ && time >= next_decision_ &&
      (level >= PressureLevel::shortage || options_.policy.limit_percent ||
       published->has_held_limit)) {
    check_for_victim(*published, *memory, availability, time);
  }
  if (termination_) continue_termination(*published, level, time);
  is_urgent_ = level != PressureLevel::normal || termination_;
  return is_urgent_ ? kUrgentInterval : kIdleInterval;
}

MemoryAvailability MemoryGuard::update_availability(const HostMemory& memory, bool can_swap,
                                                    Seconds time) {
  constexpr Seconds kTimeConstant{0.15};
  const Bytes available = get_available_memory(can_swap);
  const Seconds interval = time - std::exchange(measured_at_, time);
  const Bytes decrease =
      availability_.total == Bytes() ? Bytes() : availability_.available - available;
  const Bytes decline_rate =
      clamp_to_zero((availability_.decline_per_second * kTimeConstant.count() + decrease) /
                    (kTimeConstant + interval).count());
  return availability_ = {memory.total, available, decline_rate};
}

// The last sample may be seconds old, so add each process's change in footprint since then.
Bytes MemoryGuard::estimate_required(const JobView& job) {
  if (job.cgroup) {
    const CgroupMemory memory = job.cgroup->read_memory();
    return memory.anonymous + memory.shmem + memory.swap;
  }
  Bytes required = job.usage.required;
  for (const JobView::Member& member : job.members) {
    if (!member.footprint ||
        (member.cpu_clock && member.cpu_clock == proc_.read_cpu_clock(member.id.pid)))
      continue;
    const auto counters = proc_.read_status(member.id.pid);
    const bool is_valid = counters && (counters->footprint() <= *member.footprint + kMiB ||
                                       is_alive(proc_, member.id));
    required += (is_valid ? counters->footprint() : Bytes()) - *member.footprint;
  }
  return clamp_to_zero(required);
}

void MemoryGuard::check_for_victim(const PublishedJobs& published, const HostMemory& memory,
                                   MemoryAvailability availability, Seconds time) {
  const bool is_shortage =
      classify_pressure(availability, options_.policy) >= PressureLevel::shortage;
  const Seconds cpu_start = get_thread_cpu_time();
  std::erase_if(handled_jobs_, [&](const auto& entry) {
    return !std::ranges::contains(published.jobs, entry.first, &JobView::serial);
  });
  HostSnapshot host{availability};
  for (const auto& job : published.jobs) {
    JobHostUsage& usage = host.jobs.emplace_back(job->usage);
    if (is_shortage || usage.get_overrun() > Bytes()) usage.required = estimate_required(*job);
    const auto handled = handled_jobs_.find(job->serial);
    const bool is_dying = options_.enforce && handled != handled_jobs_.end() &&
                          !has_unsignalled_members(*job, handled->second);
    if (is_dying || job->is_stale) usage.reserved.reset();
    usage.is_reservation_current = now() - job->allocation_fetched_at < kMaxCurrentAllocationAge;
  }
  host.non_job_growth =
      clamp_to_zero(compute_non_job_usage(memory, host) - published.non_job_average);
  // Limit the CPU cost: a shortage that no job causes may last for days.
  next_decision_ = time + std::min((get_thread_cpu_time() - cpu_start) * 10, Seconds(0.25));
  if (is_shortage && options_.on_shortage) options_.on_shortage(host);

  const auto victim = select_memory_victim(host, options_.policy);
  if (!victim && is_shortage && time - warned_at_ > Seconds(60)) {
    warned_at_ = time;
    logger_.log_message(fmt("the host has {} available, and no job is eligible for termination",
                            availability.available));
  }
  if (!victim) return;
  const JobView& job = *published.jobs[victim->index];
  if (!handled_jobs_.try_emplace(job.serial).second && !options_.enforce) return;
  logger_.report_action(make_log_subject(proc_, job), {now(), victim->cause, GuardStep::terminate,
                                                       options_.enforce, victim->evidence});
  if (!options_.enforce) return;
  termination_ = {job.serial, job.usage.id, time};
  if (victim->cause == GuardCause::lowered_reservation)
    start_requeue(job, *victim, host.jobs[victim->index].required);
}

void MemoryGuard::start_requeue(const JobView& job, const Victim& victim, Bytes required) {
  if (!job.members.empty()) {
    const JobView::Member& script = job.members.front();
    send_signal(proc_, script.id, SIGSTOP);
    termination_->stopped_script = script.id;
    termination_->is_script_large = job.members.size() == 1 || script.footprint > required / 4;
  }
  termination_->is_requeue_acknowledged =
      requeuer_.requeue_job(job, make_log_subject(proc_, job), victim.evidence);
}

// Terminates the stopped script once the scheduler has answered, or cannot be waited for.
void MemoryGuard::update_stopped_script(Seconds time) {
  Termination& termination = *termination_;
  // The rate of decline is left out, since it mostly comes from the job that has been stopped.
  const bool is_critical = classify_pressure({availability_.total, availability_.available},
                                             options_.policy) == PressureLevel::critical;
  if (!*termination.is_requeue_acknowledged &&
      time - termination.started_at < std::max(options_.policy.grace_period, kExitTimeout) &&
      !(is_critical && termination.is_script_large)) {
    return;
  }
  const ProcessId script = *std::exchange(termination.stopped_script, std::nullopt);
  termination.processes.insert(script);
  send_signal(proc_, script, SIGTERM);
  send_signal(proc_, script, SIGCONT);
}

// The job may fork during termination, so each call also signals its new processes.
void MemoryGuard::continue_termination(const PublishedJobs& published, PressureLevel level,
                                       Seconds time) {
  Termination& termination = *termination_;
  const auto job = std::ranges::find(published.jobs, termination.serial, &JobView::serial);
  if (job != published.jobs.end()) {
    for (const JobView::Member& member : (*job)->members) {
      if (member.id != termination.stopped_script && termination.processes.insert(member.id).second)
        send_signal(proc_, member.id, SIGTERM);
    }
  }
  if (termination.stopped_script) update_stopped_script(time);
  const bool all_exited =
      std::ranges::none_of(termination.processes, [&](auto id) { return is_alive(proc_, id); });
  const Seconds elapsed = time - termination.started_at;
  const bool is_overdue = elapsed > options_.policy.grace_period ||
                          (level == PressureLevel::critical && elapsed > Seconds());
  if (!all_exited && is_overdue && !termination.killed_at) {
    termination.killed_at = time;
    logger_.log_message(fmt("sent SIGKILL to job {}, {} after SIGTERM", termination.job_id,
                            format_approx_duration(elapsed)));
  }
  if (termination.killed_at) {
    for (const ProcessId process : termination.processes) send_signal(proc_, process, SIGKILL);
  }
  // The monitor drops the job once it finds no process left, including late children.
  const bool is_complete =
      all_exited && (job == published.jobs.end() || level == PressureLevel::critical ||
                     time - published.time > kMaxJobListAge);
  const Seconds time_since_kill = termination.killed_at ? time - *termination.killed_at
                                                        : elapsed - options_.policy.grace_period;
  if (termination.stopped_script || (!is_complete && time_since_kill < kExitTimeout)) return;
  handled_jobs_[termination.serial] = std::move(termination.processes);
  termination_.reset();
  next_decision_ = time + (level == PressureLevel::critical ? kUrgentInterval * 3 : kReclaimDelay);
}

}  // namespace jobfit
