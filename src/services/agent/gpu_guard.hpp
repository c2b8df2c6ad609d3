#pragma once

#include <set>

#include "services/agent/action_logger.hpp"
#include "services/agent/node_monitor.hpp"

namespace jobfit {

// Warns the owner of a job whose GPUs stay idle: once, and again only after they have been busy.
class GpuGuard {
 public:
  GpuGuard(const Config& config, ActionLogger& logger);

  void poll_host(NodeMonitor& monitor);

  // The GPUs of `set` that ran no kernel in guard.gpu_idle_seconds before `time`, if that is known.
  std::optional<int> count_idle_gpus(ProcessSet& set, Seconds time) const;

 private:
  ActionLogger& logger_;
  bool is_enforcing_;
  Seconds idle_duration_;
  Seconds polled_at_{};
  std::set<std::int64_t> warned_serials_;
};

}  // namespace jobfit
