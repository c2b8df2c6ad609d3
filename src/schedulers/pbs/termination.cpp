#include "schedulers/pbs/termination.hpp"

#include "base/string_scanning.hpp"

namespace jobfit::pbs {
namespace {

bool exceeded_time_limit(const JobAttempt& job) {
  return job.wall_time.limit > Seconds() && job.elapsed >= job.wall_time.limit;
}

// Torque and PBS Pro assign different meanings to the statuses -10, -11 and -12.
std::optional<LimitKind> infer_exceeded_limit(int status, const JobRecord& record) {
  using enum LimitKind;
  if (status <= -26 && status >= -29)
    return std::array{address_space, memory, cpu_time, wall_time}[-status - 26];
  if (record.job.scheduler == Scheduler::pbs_pro || status > -10 || status < -12)
    return std::nullopt;
  if (status != -10) return status == -11 ? wall_time : cpu_time;
  // Before 4.2.2, Torque gave -10 for every limit.
  if (exceeded_time_limit(record.job)) return wall_time;
  const Evidence& evidence = record.evidence;
  const bool is_exceeded =
      evidence.address_space_limit && evidence.address_space > evidence.address_space_limit;
  return is_exceeded ? address_space : memory;
}

// `status` is 256 + signal if a signal ended the script, and 128 + signal if it ended the script's
// last command.
void set_exit_status(JobRecord& record, int status) {
  record.job.state = status == 0 ? State::completed : State::failed;
  if (status < 0) {
    record.evidence.reason = fmt("exit status {}", status);
  } else if (status > 256) {
    record.evidence.signal = status & 0x7F;
    record.job.exit_code = 128 + (status & 0x7F);
  } else {
    record.job.exit_code = status;
  }
}

}  // namespace

std::optional<LimitKind> parse_limit_kind(std::string_view name) {
  if (name == "mem" || name == "memory" || name == "pmem") return LimitKind::memory;
  if (name == "vmem" || name == "pvmem" || name == "swap") return LimitKind::address_space;
  if (name == "walltime") return LimitKind::wall_time;
  if (name == "cput" || name == "pcput") return LimitKind::cpu_time;
  return std::nullopt;
}

void set_killed_for(JobRecord& record, LimitKind resource) {
  record.evidence.killed_for = resource;
  record.job.state = resource <= LimitKind::address_space ? State::out_of_memory : State::timeout;
}

void set_termination(JobRecord& record, const TerminationInfo& termination) {
  JobAttempt& job = record.job;
  const auto is_one_of = [&](std::string_view codes) {
    return termination.state_code.size() == 1 && codes.contains(termination.state_code);
  };
  if (is_one_of("QHWTM") || is_one_of("RSUB") || (is_one_of("E") && !termination.status)) {
    job.state = is_one_of("QHWTM") ? State::pending : State::running;
    job.end.reset();
    return;
  }
  if (termination.status) set_exit_status(record, *termination.status);
  const auto stated_limit =
      parse_limit_kind(get_first_word(get_text_after(termination.comment, "exceeded resource ")));
  const auto limit = coalesce_values(
      termination.status ? infer_exceeded_limit(*termination.status, record) : std::nullopt,
      stated_limit);
  const bool was_signaled = job.exit_code == 143 || job.exit_code == 137;
  // A job that was deleted in the queue ends with status 0, or none.
  const bool never_ran = !job.start && !job.elapsed && job.hosts.empty() &&
                         termination.status.value_or(0) == 0 &&
                         (!termination.state_code.empty() || job.end);
  if (limit) {
    set_killed_for(record, *limit);
  } else if (was_signaled && exceeded_time_limit(job)) {
    set_killed_for(record, LimitKind::wall_time);  // Moab enforces time by deleting the job.
  } else if (never_ran ||
             (job.state != State::completed && (!termination.deleted_by.empty() ||
                                                termination.comment.contains("and terminated")))) {
    job.state = State::cancelled;
    record.evidence.cancelled_by = termination.deleted_by;
    if (never_ran) job.exit_code.reset();
  }
}

}  // namespace jobfit::pbs
