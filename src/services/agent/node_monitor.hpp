#pragma once

#include <list>
#include <map>

#include "base/bounded_task_queue.hpp"
#include "services/agent/process_set.hpp"

namespace jobfit {

// Discovers the host's process sets, queries the scheduler for each job, and samples the sets
// within a CPU budget. Used by `agent`, `top` and `watch`.
class NodeMonitor {
 public:
  struct Options {
    Path proc = "/proc";
    std::function<bool(const ProcessSetId&)> filter = &ProcessSetId::is_job;
    std::function<void(std::string)> on_warning = [](const std::string&) {};
    bool has_persistent_cache = false;  // See AllocationCache.
  };

  NodeMonitor(Options options, const Config& config);

  // Cheap enough to call ten times a second. `is_urgent` raises the sampling rate and CPU budget.
  // Returns whether a process was added, a set has ended, or a query has completed.
  bool poll_host(bool is_urgent);
  // Polls until every job's first query has completed, or `timeout` has expired. Then waits
  // briefly for a GPU sample.
  void wait_for_allocations(Seconds timeout);
  // Waits up to `timeout` for a GPU sample, if some job needs one.
  void poll_gpus(Seconds timeout = {});
  // Queries the scheduler again if the allocation of `job` is older than `max_age`.
  void refresh_allocation(ProcessSet& job, Seconds max_age);
  // Removes each ended set whose query has completed or timed out, after calling `on_removed`.
  void remove_ended_sets(std::function_ref<void(ProcessSet&)> on_removed);

  std::list<ProcessSet>& process_sets() { return process_sets_; }
  ProcessSet* find_process_set(pid_t pid);
  ProcFs& proc() { return proc_; }
  Seconds time() const { return std::chrono::steady_clock::now() - started_; }

 private:
  struct PendingQuery {
    std::shared_ptr<AllocationQuery> query;  // Null while waiting to retry.
    Seconds due{};
    int failure_count = 0;
    bool can_use_cache = true;
  };

  void add_process(const ProcessClassifier::ClassifiedProcess& process, Seconds time);
  bool poll_queries(Seconds time);
  void enqueue_query(const ProcessSet& set, PendingQuery& pending);
  bool sample_due_sets(Seconds time, bool is_urgent);

  Options options_;
  std::shared_ptr<AllocationCache> allocation_cache_;
  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  ProcFs proc_;
  ProcessClassifier classifier_{proc_};
  std::optional<GpuMonitor> gpu_monitor_;  // Absent on a host without a GPU.
  Seconds gpus_polled_at_{-1};
  std::list<ProcessSet> process_sets_;
  std::map<ProcessSetId, ProcessSet*> sets_by_id_;
  std::map<ProcessSet*, PendingQuery> pending_queries_;
  BoundedTaskQueue query_queue_{kMiB};
  Seconds sample_cost_{50e-6};
  Seconds exit_checked_at_{};
  Seconds next_sample_at_{};
};

}  // namespace jobfit
