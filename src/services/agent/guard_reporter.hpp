#pragma once

#include <atomic>

#include "base/config.hpp"
#include "services/agent/action_logger.hpp"
#include "store/guard_registry.hpp"

namespace jobfit {

// Checks whether this node qualifies for kept limits, and reports that to the hooks through the
// store. Both happen on a worker thread.
class GuardReporter {
 public:
  GuardReporter(Path store, Path cgroup_root, Config config, ActionLogger& logger);

  // Starts a report if one is due at `time`.
  void report_if_due(Seconds time);
  // Withdraws a report that this node is ready.
  void withdraw_report(Seconds timeout);

  // Whether the scheduler is known to hold no job on this node to its request.
  bool is_scheduler_permissive() const { return is_scheduler_permissive_; }

 private:
  // Sentences, or "" if the node qualifies.
  std::string check_node();
  // Returns whether the report reached the store.
  bool write_report();

  StoreLayout store_;
  Path cgroup_root_;
  Config config_;
  ActionLogger& logger_;
  Seconds next_report_at_{};
  std::string logged_status_;
  std::atomic<bool> is_scheduler_permissive_ = false;
  BoundedTaskQueue queue_{kKiB};
};

}  // namespace jobfit
