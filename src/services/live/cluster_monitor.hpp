#pragma once

#include "analysis/cluster/cluster_view.hpp"
#include "query/report/scope.hpp"
#include "services/live/polled_value.hpp"
#include "store/node_status_files.hpp"

namespace jobfit {

// An empty field matches every job.
struct ClusterFilter {
  Scope scope;  // Its period is ignored.
  std::string host;
  std::optional<JobIssue> issue;  // Does not affect the totals or the nodes.
};

// The data of `top --cluster` and of the dashboard's Now page.
struct ClusterReport {
  Instant time;
  std::shared_ptr<const ClusterState> state;  // Owns what `view` points to.
  ClusterView view;
  std::optional<Scheduler> scheduler;
  std::optional<Instant> scheduler_time;  // Absent unless the scheduler has listed its jobs.
  bool is_pending = false;                // A source has not responded yet.
  std::vector<std::string> warnings;
};

// Reads the agents' statuses and queries the scheduler, once for all callers. Thread-safe.
class ClusterMonitor {
 public:
  ClusterMonitor(const Path& store, const Config& config);

  // Waits up to `timeout` for the sources that have no recent data.
  ClusterReport make_report(ClusterFilter filter, Seconds timeout);

 private:
  using ActivityResult = Result<SchedulerActivity>;

  std::shared_ptr<const ClusterState> get_state(std::shared_ptr<const NodeStatusListing> listing,
                                                std::shared_ptr<const ActivityResult> activity);

  // Set for a user of a shared store who may see only their own jobs.
  std::optional<std::string> restricted_user_;
  std::optional<Scheduler> scheduler_;
  MemoryPolicy policy_;
  PolledValue<NodeStatusListing> listing_;
  PolledValue<ActivityResult> activity_;

  std::mutex mutex_;  // Guards `state_` and the inputs that it was merged from.
  std::shared_ptr<const NodeStatusListing> merged_listing_;
  std::shared_ptr<const ActivityResult> merged_activity_;
  std::shared_ptr<const ClusterState> state_;
};

}  // namespace jobfit
