#include "schedulers/lsf/termination.hpp"

#include <csignal>

namespace jobfit::lsf {
namespace {

bool has_exit_signal(const JobAttempt& job, int signal) { return job.exit_code == 128 + signal; }

// sbatchd sends SIGINT, then SIGTERM, then SIGKILL. The last two have many other causes, so they
// count only where the scheduler is known to record no reason.
bool has_memory_kill_signal(const JobAttempt& job, const SiteRules& rules) {
  if (rules.is_local && !rules.has_job_limit) return false;
  if (!rules.is_local && job.cores.allocation > 1) return false;  // The limit's scope is unknown.
  return has_exit_signal(job, SIGINT) ||
         (rules.is_volclava && (has_exit_signal(job, SIGTERM) || has_exit_signal(job, SIGKILL)));
}

// The run limit sends SIGUSR2.
bool has_reached_run_limit(const JobAttempt& job) {
  const auto limit = job.wall_time.limit;
  return has_exit_signal(job, SIGUSR2) && (!limit || !job.elapsed || *job.elapsed >= *limit * 0.9);
}

void set_limit_kill(JobRecord& record, LimitKind kind, std::string_view evidence) {
  record.job.state = kind == LimitKind::memory ? State::out_of_memory : State::timeout;
  record.evidence.killed_for = kind;
  record.evidence.reason = fmt("exit code {}, {}", *record.job.exit_code, evidence);
}

}  // namespace

bool has_unexplained_kill(const JobRecord& record, const SiteRules& rules) {
  const JobAttempt& job = record.job;
  if (job.state != State::failed || !record.evidence.reason.empty()) return false;
  if (rules.is_local && !rules.is_volclava) return false;  // IBM's LSF would give the reason.
  return has_exit_signal(job, SIGUSR2) || has_memory_kill_signal(job, rules);
}

void infer_limit_kill(JobRecord& record, std::optional<Bytes> memory_limit,
                      const SiteRules& rules) {
  if (!has_unexplained_kill(record, rules)) return;
  const JobAttempt& job = record.job;
  if (has_reached_run_limit(job)) {
    set_limit_kill(record, LimitKind::wall_time, "from the SIGUSR2 that a run limit sends");
  } else if (has_memory_kill_signal(job, rules) && memory_limit &&
             job.reported_peak >= memory_limit) {
    set_limit_kill(record, LimitKind::memory,
                   fmt("with a peak of {} against {}", *job.reported_peak, *memory_limit));
  }
}

void infer_limit_kill_from_events(JobRecord& record, const SiteRules& rules) {
  const JobAttempt& job = record.job;
  if (rules.is_volclava && has_unexplained_kill(record, rules) && has_exit_signal(job, SIGINT) &&
      job.memory.limit && !job.reported_peak) {
    set_limit_kill(record, LimitKind::memory, "and no bkill");
  }
}

}  // namespace jobfit::lsf
