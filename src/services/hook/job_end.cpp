#include "services/hook/job_end.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "model/attempt_matching.hpp"
#include "model/measurement_aggregation.hpp"
#include "schedulers/backend.hpp"
#include "services/execution_context.hpp"
#include "services/job_output.hpp"
#include "services/request_advisor.hpp"
#include "store/spool/spool.hpp"

namespace jobfit {
namespace {

// Runs inside the job, and reads its environment variables and its cgroup, if any.
Result<JobRecord> read_current_job(Scheduler scheduler, const Config& config) {
  // The job's environment is untrusted, so it cannot identify the owner.
  if (geteuid() == 0) return make_error("this hook must run as the job's owner, not as root");
  ProcFs proc;
  auto cgroup = Cgroup::find_for_process(proc, getpid());
  const Measurement measurement = read_execution_context(proc, config, cgroup);
  if (!measurement.job || measurement.job->scheduler != scheduler) {
    return make_error("the environment identifies no {} job", get_display_name(scheduler));
  }
  const JobAttempt attempt = make_job_attempt(measurement);
  JobRecord record{{.scheduler = scheduler,
                    .cluster = attempt.cluster,
                    .id = attempt.id,
                    .name = measurement.job->name,
                    .account = attempt.account,
                    .queue = attempt.queue,
                    .cores = attempt.cores,
                    .nodes = attempt.nodes,
                    .memory = attempt.memory,
                    .input_size = attempt.input_size}};
  if (!cgroup || !cgroup->belongs_to_job()) return record;
  const CgroupStats stats = cgroup->read_lifetime_stats();
  if (stats.peak_charge > Bytes()) record.job.reported_peak = stats.peak_charge;
  if (attempt.nodes > 1) record.job.reported_kind = PeakKind::largest_task;
  if (stats.limit_caused_oom) record.job.state = State::out_of_memory;
  return record;
}

}  // namespace

Result<std::optional<EndedJob>> read_ended_job(Scheduler scheduler,
                                               std::span<const std::string> arguments,
                                               const Config& config) {
  return get_backend(scheduler).hooks.read_ended_job(
      {arguments, config, [&] { return read_current_job(scheduler, config); }});
}

JobEndSummary finalize_job(JobRecord record, const Config& config) {
  LoadedAttempt attempt{std::move(record)};
  JobAttempt& job = attempt.job;
  job.user = get_user_name(geteuid());
  job.times_estimated = true;
  job.end = floor<std::chrono::seconds>(now());
  if (job.start) job.elapsed = std::max(*job.end - *job.start, std::chrono::seconds(0));
  if (job.elapsed) job.start = *job.end - round<std::chrono::seconds>(*job.elapsed);
  if (const auto signatures = SignatureSet::load(config))
    read_job_output(attempt, *signatures, OutputScope::tail);

  const Path store = locate_store(std::nullopt, config).value_or("/dev/null");
  const Spool spool(store, geteuid());
  std::ignore = spool.write_note(attempt);  // The summary does not depend on this write.
  const auto groups = group_by_attempt(std::array{&std::as_const(job)}, spool.read_group(job.id),
                                       OwnerPolicy::may_differ);
  if (!groups.front().empty()) attach_measurements(attempt, groups.front());
  if (!job.state && attempt.measured) job.state = attempt.measured->total.get_state();
  // Slurm runs this before it has a state for the job.
  const bool is_state_unknown = !job.state || job.state == State::running;
  if (is_state_unknown) job.state = State::completed;
  JobEndSummary summary{job, RequestAdvisor(store, config, SpoolScan::bounded)
                                 .explain_attempt(make_termination_context(attempt))};
  if (is_state_unknown) summary.explanation.headline = fmt("Job {} has ended.", job.id);
  return summary;
}

Result<> append_to_output(const Path& output, std::string_view text) {
  return open_file(output, O_WRONLY | O_APPEND | O_NONBLOCK).and_then([&](const Fd& file) {
    struct stat status{};
    const bool is_regular = fstat(file.get(), &status) == 0 && S_ISREG(status.st_mode);
    return is_regular ? write_all(file.get(), text, output.native()) : Result<>();
  });
}

}  // namespace jobfit
