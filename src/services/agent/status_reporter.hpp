#pragma once

#include <set>

#include "services/agent/gpu_guard.hpp"
#include "store/node_status_files.hpp"

namespace jobfit {

// Writes this node's status to the store for `top --cluster`, on a worker thread.
class StatusReporter {
 public:
  // With `must_exist`, `store` is never created. `cores` is the host's physical core count.
  StatusReporter(Path store, bool must_exist, int cores, ActionLogger& logger);

  // Starts a report at every kNodeStatusInterval, and sooner if the jobs have changed.
  void report_if_due(NodeMonitor& monitor, const GpuGuard& gpu_guard);
  void withdraw_report(Seconds timeout);

 private:
  // A job's serial, whether it is confirmed, and its idle GPUs. A change is reported early.
  using JobKey = std::tuple<std::int64_t, bool, std::optional<int>>;
  using JobsByUser = std::map<uid_t, std::vector<JobStatus>>;

  Result<> write_status(NodeStatus status, const JobsByUser& jobs_by_user);
  void remove_user_copies(const JobsByUser& retained_users);

  StoreLayout store_;
  bool must_exist_;
  int cores_;
  ActionLogger& logger_;
  std::optional<Seconds> reported_at_;
  std::vector<JobKey> reported_jobs_;
  std::set<uid_t> users_with_copies_;  // The worker thread owns this and `has_failed_`.
  bool has_failed_ = false;
  BoundedTaskQueue queue_{kKiB};
};

}  // namespace jobfit
