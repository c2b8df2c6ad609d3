#include "services/resize/change_executor.hpp"

#include <csignal>

#include "analysis/resize/queued_request.hpp"
#include "base/command_error.hpp"
#include "base/string_scanning.hpp"
#include "model/array_id.hpp"

namespace jobfit {
namespace {

// Defers the signals that would otherwise leave a requeued job held until the next pass.
class ScopedSignalBlock {
 public:
  ScopedSignalBlock() {
    sigset_t signals;
    sigemptyset(&signals);
    for (const int signal : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&signals, signal);
    pthread_sigmask(SIG_BLOCK, &signals, &previous_signals_);
  }
  ScopedSignalBlock(const ScopedSignalBlock&) = delete;
  ScopedSignalBlock& operator=(const ScopedSignalBlock&) = delete;
  ~ScopedSignalBlock() { pthread_sigmask(SIG_SETMASK, &previous_signals_, nullptr); }

 private:
  sigset_t previous_signals_{};
};

bool is_killed_attempt(const QueuedJob& job, const RequestChange& requeue) {
  return job.phase == JobPhase::ended && !job.is_completed && job.start <= requeue.killed_start;
}

}  // namespace

Result<> run_job_commands(std::span<const CommandLine> commands, size_t id_count,
                          RequestLimiter& limiter) {
  Result<> result;
  for (const CommandLine& command : commands) {
    limiter.wait_for_rate(std::max(static_cast<std::int64_t>(id_count / commands.size()), 1L));
    const auto reply = run_subprocess({.arguments = command, .timeout = kListingTimeout});
    if (!result || (reply && reply->exit_code == 0)) continue;
    result = reply ? make_command_error(command.front(), *reply) : propagate_error(reply);
  }
  return result;
}

JobTarget make_job_target(const QueueQuery& query, std::vector<std::string> ids) {
  const std::string_view prefix = get_job_control(query.scheduler).range_prefix;
  return {query.scheduler, prefix.empty() ? std::move(ids) : merge_element_ids(ids, prefix),
          query.cluster};
}

Result<std::vector<QueuedJob>> ChangeExecutor::list_jobs() {
  limiter_.reserve_requests(1);
  limiter_.wait_for_rate(1);
  return list_queued_jobs(query_, config_);
}

Result<> ChangeExecutor::run_update(const PlannedChange& planned) {
  const JobTarget target = make_job_target(query_, planned.change.ids);
  const JobPhase phase =
      planned.change.kind == ChangeKind::shrink ? JobPhase::running : JobPhase::pending;
  return run_job_commands(make_update_commands(target, planned.options, phase), target.ids.size(),
                          limiter_);
}

Result<> ChangeExecutor::run_requeue(const PlannedChange& planned) {
  const JobTarget target = make_job_target(query_, planned.change.ids);
  return run_job_commands(make_requeue_commands(target, planned.options, JobPhase::ended).requeue,
                          target.ids.size(), limiter_)
      .and_then([&] { return release_requeued_jobs(planned); });
}

// The jobs are released even if the scheduler rejects their new request.
Result<> ChangeExecutor::release_requeued_jobs(const PlannedChange& planned) {
  const JobTarget target = make_job_target(query_, planned.change.ids);
  const RequeueCommands commands = make_requeue_commands(target, planned.options, JobPhase::ended);
  const auto updated = run_job_commands(commands.update, target.ids.size(), limiter_);
  const auto released = run_job_commands(commands.release, target.ids.size(), limiter_);
  return updated ? released : updated;
}

ChangeExecutor::Outcome ChangeExecutor::apply_change(PlannedChange planned) {
  RequestChange& change = planned.change;
  const bool is_requeue = change.kind == ChangeKind::requeue;
  if (is_requeue) {
    // A requeue would kill an attempt that someone else has started since the last listing.
    const auto jobs = list_jobs();
    if (!jobs) return {.error = jobs.error()};
    std::erase_if(change.ids, [&](const std::string& id) {
      const auto job = std::ranges::find(*jobs, id, &QueuedJob::id);
      return job == jobs->end() || !is_killed_attempt(*job, change);
    });
    if (change.ids.empty()) return {};
  }
  const ScopedSignalBlock signal_block;
  change.time = floor<std::chrono::seconds>(now());
  change.ids = make_job_target(query_, std::move(change.ids)).ids;
  const auto file = log_.begin_change(change, planned.options);
  if (!file) return {.error = file.error()};
  const auto result = is_requeue ? run_requeue(planned) : run_update(planned);
  if (result) {
    const auto committed = ChangeLog::commit_change(*file, change);
    return {change, committed ? std::nullopt : std::optional(committed.error())};
  }
  const auto jobs = list_jobs();
  if (!jobs) return {.error = result.error()};
  auto [applied, is_complete] = verify_change(*file, std::move(planned), *jobs);
  return {std::move(applied), is_complete ? std::nullopt : std::optional(result.error())};
}

ChangeExecutor::Verification ChangeExecutor::verify_change(const Path& file, PlannedChange planned,
                                                           std::span<const QueuedJob> jobs) {
  const RequestChange change = planned.change;
  const bool is_requeue = change.kind == ChangeKind::requeue;
  const JobPhase phase = change.kind == ChangeKind::shrink ? JobPhase::running : JobPhase::pending;
  std::vector<std::string> applied_ids;
  bool is_listed = false;
  bool is_complete = true;
  bool is_finished = true;
  for (const QueuedJob& job : jobs) {
    if (!covers_job(change, job.id)) continue;
    is_listed = true;
    bool is_applied = is_same_request(
        get_requested_size(parse_queued_request(query_.scheduler, job.arguments, config_)),
        change.request);
    if (!is_requeue) {
      is_complete &= is_applied || job.phase != phase;
    } else if (job.is_held || job.is_completing) {
      // A completing job accepts the update only if it has been requeued.
      planned.change.ids = {job.id};
      const bool is_released = release_requeued_jobs(planned).has_value();
      is_applied =
          is_released || job.is_held ||
          (is_applied && job.restart_count > 0 && change.request != change.previous_request);
      is_finished &= is_released || !job.is_held;
      is_complete &= is_released;
    } else {
      is_complete &= is_applied && !is_killed_attempt(job, change);
      is_applied = !is_killed_attempt(job, change);
    }
    if (is_applied) applied_ids.push_back(job.id);
  }
  if (!is_finished) return {.is_complete = false};
  if (is_listed && applied_ids.empty()) {
    ChangeLog::discard_change(file);
    return {.is_complete = is_complete};
  }
  // If no job is listed any more, their records will show whether the change was made.
  planned.change.ids = is_listed ? make_job_target(query_, applied_ids).ids : change.ids;
  std::ignore = ChangeLog::commit_change(file, planned.change);
  return {is_listed ? std::optional(planned.change) : std::nullopt, is_complete};
}

std::vector<RequestChange> ChangeExecutor::recover_changes() {
  std::vector<RequestChange> finished;
  for (auto& [file, change, options] : log_.read_unfinished_changes()) {
    if (change.user != query_.user || change.scheduler != query_.scheduler) continue;
    const auto jobs = list_jobs();
    // Clusters may share a store.
    if (!jobs || (!jobs->empty() && jobs->front().cluster != change.cluster)) continue;
    const ScopedSignalBlock signal_block;
    if (auto applied = verify_change(file, {std::move(change), std::move(options)}, *jobs).change)
      finished.push_back(std::move(*applied));
  }
  return finished;
}

}  // namespace jobfit
