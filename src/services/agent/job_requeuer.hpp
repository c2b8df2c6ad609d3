#pragma once

#include <atomic>
#include <set>

#include "model/request_change.hpp"
#include "schedulers/job_control.hpp"
#include "services/agent/action_logger.hpp"
#include "services/agent/process_set.hpp"
#include "store/layout.hpp"

namespace jobfit {

// Requeues jobs that were ended within their owners' requests, and gives them those requests back.
// Thread-safe. The scheduler's commands and the store's writes run on worker threads.
class JobRequeuer {
 public:
  // Becomes true once the scheduler has taken the job back, or has refused to.
  using Acknowledgement = std::shared_ptr<const std::atomic<bool>>;

  // Finishes the requeues in `state_directory` that a crash interrupted.
  JobRequeuer(Path store, Path state_directory, Config config, ActionLogger& logger);

  // `job` must have a kept limit. `reason` is sentences. A second call for one job does nothing.
  Acknowledgement requeue_job(const JobView& job, ActionLogger::Subject subject,
                              std::string reason);
  // Appends the reason for an earlier requeue of `job` to its output, which Slurm has truncated.
  void repeat_notice(const JobContext& job, ActionLogger::Subject subject);
  void drain_queues(Seconds timeout);

  std::int64_t get_requeued_count() const { return requeued_count_; }
  std::int64_t get_failed_count() const { return failed_count_; }

 private:
  struct Requeue {
    RequestChange change;
    ActionLogger::Subject subject;
    RequeueCommands commands;
    Path state_file;
  };

  Result<> hold_job(const JobContext& job, std::string_view comment, Requeue& requeue) const;
  void finish_requeue(const Requeue& requeue);
  void resume_requeues();
  void report_failure(const Requeue& requeue, std::string_view problem, const Error& error);
  void record_change(const RequestChange& change, uid_t owner);

  StoreLayout store_;
  Path state_directory_;
  Config config_;
  ActionLogger& logger_;
  std::set<std::int64_t> recent_serials_;  // Only the worker of `hold_queue_` uses it.
  std::atomic<std::int64_t> requeued_count_ = 0;
  std::atomic<std::int64_t> failed_count_ = 0;
  // Separate, so that neither a retried command nor a hung store delays the next job's requeue.
  BoundedTaskQueue hold_queue_{kMiB};
  BoundedTaskQueue release_queue_{kMiB};
  BoundedTaskQueue store_queue_{kMiB};
};

}  // namespace jobfit
