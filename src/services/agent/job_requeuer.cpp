#include "services/agent/job_requeuer.hpp"

#include <unistd.h>

#include <thread>

#include "base/json.hpp"
#include "base/subprocess.hpp"
#include "base/text.hpp"
#include "schedulers/kept_limit.hpp"
#include "services/agent/account.hpp"
#include "services/effective_user.hpp"
#include "store/checksum.hpp"
#include "store/spool/change_log.hpp"

namespace jobfit {
namespace {

constexpr int kMaxTryCount = 6;
constexpr size_t kMaxSerialCount = 1024;

Result<> run_commands(std::span<const CommandLine> commands) {
  for (const CommandLine& command : commands) {
    if (const auto output = capture_output({command}); !output) return propagate_error(output);
  }
  return {};
}

// PBS and LSF refuse to change a job until it has left its node.
Result<> run_with_retries(std::span<const CommandLine> commands) {
  Result<> result = run_commands(commands);
  for (int try_count = 1; !result && try_count < kMaxTryCount; ++try_count) {
    std::this_thread::sleep_for(Seconds(1 << (try_count - 1)));
    result = run_commands(commands);
  }
  return result;
}

}  // namespace

JobRequeuer::JobRequeuer(Path store, Path state_directory, Config config, ActionLogger& logger)
    : store_{std::move(store)},
      state_directory_(std::move(state_directory)),
      config_(std::move(config)),
      logger_(logger) {
  hold_queue_.enqueue_task({[this] {
    resume_requeues();
    return true;
  }});
}

JobRequeuer::Acknowledgement JobRequeuer::requeue_job(const JobView& job,
                                                      ActionLogger::Subject subject,
                                                      std::string reason) {
  const JobContext& context = *job.context;
  Requeue requeue{{.time = floor<std::chrono::seconds>(now()),
                   .kind = ChangeKind::requeue,
                   .scheduler = context.scheduler,
                   .cluster = context.cluster,
                   .user = job.usage.user,
                   .ids = {context.id},
                   .original_request = context.original_request,
                   .previous_request = *context.host_request,
                   .request = *job.usage.kept_limit,
                   .killed_start = floor<std::chrono::seconds>(job.start),
                   .reason = std::move(reason)},
                  std::move(subject)};
  const auto is_acknowledged = std::make_shared<std::atomic<bool>>();
  hold_queue_.enqueue_task({[=, this, comment = job.comment]() mutable {
    if (recent_serials_.size() > kMaxSerialCount) recent_serials_.erase(recent_serials_.begin());
    if (!recent_serials_.insert(requeue.subject.serial).second) return *is_acknowledged = true;
    const Result<> held = hold_job(context, comment, requeue);
    *is_acknowledged = true;
    if (!held) report_failure(requeue, "could not be requeued: submit it again", held.error());
    release_queue_.enqueue_task({[this, requeue, is_held = held.has_value()] {
      // The first of several commands may have held the job.
      if (!is_held) std::ignore = run_commands(requeue.commands.release);
      if (is_held) finish_requeue(requeue);
      std::error_code ignored;
      remove(requeue.state_file, ignored);
      return true;
    }});
    return true;
  }});
  return is_acknowledged;
}

Result<> JobRequeuer::hold_job(const JobContext& job, std::string_view comment,
                               Requeue& requeue) const {
  const KeptLimitSupport& support = *get_backend(job.scheduler).kept_limit;
  auto options = support.query_requeue_options(job, requeue.change.request, config_);
  if (!options) return propagate_error(options);
  // No submission hook sees a requeue, but `resize` would lower the waiting job again.
  if (!support.comment_option.empty())
    options->push_back(
        fmt("{}={}", support.comment_option, trim(fmt("{} {}", comment, kOptOutMarker))));
  const JobTarget target{job.scheduler, {job.id}};
  requeue.commands = make_requeue_commands(target, *options, JobPhase::running);
  if (requeue.commands.requeue.empty())
    return make_error("{} cannot requeue a running job", get_display_name(job.scheduler));

  // Without this file, a crash before the release would leave the job held.
  requeue.state_file = state_directory_ / fmt("{:016x}.json", compute_checksum(job.id));
  std::ignore = make_directory(state_directory_, 0700).and_then([&] {
    const Json state{{"update", requeue.commands.update}, {"release", requeue.commands.release}};
    return replace_file(requeue.state_file, serialize_json(state), 0600, Sync::no);
  });
  const Result<> held = run_commands(requeue.commands.requeue);
  if (held) return held;
  // The job may have ended first, as it does after a kill by the kernel.
  const RequeueCommands for_ended_job = make_requeue_commands(target, *options, JobPhase::ended);
  if (for_ended_job.requeue.empty() || for_ended_job.requeue == requeue.commands.requeue ||
      !run_commands(for_ended_job.requeue))
    return held;
  requeue.commands = for_ended_job;
  return {};
}

void JobRequeuer::finish_requeue(const Requeue& requeue) {
  const Result<> updated = run_with_retries(requeue.commands.update);
  if (updated) record_change(requeue.change, requeue.subject.uid);
  if (const Result<> released = run_with_retries(requeue.commands.release); !released)
    return report_failure(requeue, "was requeued, but is still held: release it", released.error());
  if (!updated)
    return report_failure(requeue, "was requeued with its lowered reservation", updated.error());
  ++requeued_count_;
  logger_.log_message(fmt("requeued {} of {} with {}", requeue.subject.name, requeue.subject.user,
                          requeue.change.request));
}

// Repeating these commands is harmless, but repeating the requeue itself could end a later attempt.
void JobRequeuer::resume_requeues() {
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(state_directory_, ignored)) {
    try {
      const Json state = Json::parse(read_file(entry.path()).value_or(""));
      for (const char* step : {"update", "release"}) {
        if (const auto result = run_commands(state.at(step).get<std::vector<CommandLine>>());
            !result)
          logger_.log_message("cannot finish an interrupted requeue: " + result.error().message);
      }
    } catch (const Json::exception& error) {
      logger_.log_message(fmt("cannot read {}: {}", entry.path().native(), error.what()));
    }
    remove(entry.path(), ignored);
  }
}

void JobRequeuer::report_failure(const Requeue& requeue, std::string_view problem,
                                 const Error& error) {
  ++failed_count_;
  const ActionLogger::Subject& subject = requeue.subject;
  logger_.log_message(fmt("{} of {} {} ({})", subject.name, subject.user, problem, error.message));
  logger_.notify_owner(subject,
                       fmt("jobfit: your {} {} ({}).", subject.name, problem, error.message));
}

void JobRequeuer::record_change(const RequestChange& change, uid_t owner) {
  store_queue_.enqueue_task({[=, this] {
    const uid_t writer = get_spool_owner(store_, owner);
    const ScopedFileCredentials credentials(writer);
    if (const Result<> added = ChangeLog({store_.root, writer}).add_change(change); !added) {
      logger_.log_message(fmt("cannot record the requeue of job {}: {}", change.ids.front(),
                              added.error().message));
    }
    return true;
  }});
}

void JobRequeuer::repeat_notice(const JobContext& job, ActionLogger::Subject subject) {
  store_queue_.enqueue_task({[this, id = job.id, subject = std::move(subject)] {
    const uid_t reader = get_spool_owner(store_, subject.uid);
    const ScopedFileCredentials credentials(reader);
    for (const RequestChange& change : ChangeLog({store_.root, reader}).read_changes()) {
      if (change.kind == ChangeKind::requeue && covers_job(change, id))
        logger_.notify_owner(subject, "jobfit: " + describe_change(change));
    }
    return true;
  }});
}

void JobRequeuer::drain_queues(Seconds timeout) {
  for (BoundedTaskQueue* queue : {&hold_queue_, &release_queue_, &store_queue_})
    queue->wait_until_empty(timeout);
}

}  // namespace jobfit
