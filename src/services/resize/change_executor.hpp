#pragma once

// Makes changes in the scheduler. Each is logged before its commands run, so that a later process
// can finish it. The caller holds the log's lock.

#include "schedulers/queue.hpp"
#include "services/resize/request_limiter.hpp"
#include "store/spool/change_log.hpp"

namespace jobfit {

struct PlannedChange {
  RequestChange change;
  std::vector<std::string> options;  // For make_update_commands.
};

// Runs all of `commands`, and returns the first error. `id_count` is the number of IDs in them.
Result<> run_job_commands(std::span<const CommandLine> commands, size_t id_count,
                          RequestLimiter& limiter);

// `ids`, with each array's elements in as few IDs as the scheduler takes.
JobTarget make_job_target(const QueueQuery& query, std::vector<std::string> ids);

class ChangeExecutor {
 public:
  // `query` selects the jobs of one user.
  ChangeExecutor(QueueQuery query, const ChangeLog& log, RequestLimiter& limiter,
                 const Config& config)
      : query_(std::move(query)), log_(log), limiter_(limiter), config_(config) {}

  struct Outcome {
    std::optional<RequestChange> change;  // With only the jobs that were changed, if there are any.
    std::optional<Error> error;           // A job that has started or ended meanwhile is no error.
  };
  Outcome apply_change(PlannedChange planned);

  // Finishes or discards the user's changes that a process left unfinished. Returns the former.
  std::vector<RequestChange> recover_changes();

 private:
  Result<std::vector<QueuedJob>> list_jobs();
  Result<> run_update(const PlannedChange& planned);
  Result<> run_requeue(const PlannedChange& planned);
  Result<> release_requeued_jobs(const PlannedChange& planned);

  struct Verification {
    std::optional<RequestChange> change;
    bool is_complete = true;  // No job is left that the change was for, and could still apply to.
  };
  // Compares a change whose commands failed or were interrupted with the queue.
  Verification verify_change(const Path& file, PlannedChange planned,
                             std::span<const QueuedJob> jobs);

  QueueQuery query_;
  const ChangeLog& log_;
  RequestLimiter& limiter_;
  const Config& config_;
};

}  // namespace jobfit
