#pragma once

#include <set>

#include "analysis/guard/cpu_and_login_policy.hpp"
#include "services/agent/action_logger.hpp"
#include "services/agent/node_monitor.hpp"

namespace jobfit {

// Enforces the CPU guard and the login limits, up to the step that the site allows.
class CpuAndLoginGuard {
 public:
  CpuAndLoginGuard(const Config& config, ActionLogger& logger, int core_count);

  bool has_login_limits(const ProcessSetId& set_id) const;
  void poll_host(NodeMonitor& monitor);

 private:
  using CpuTimes = std::map<ProcessId, Seconds>;

  Seconds get_poll_interval() const { return std::min(escalation_interval_ / 3, Seconds(30)); }
  void check_jobs(NodeMonitor& monitor, Seconds time);
  void check_user(ProcFs& proc, ProcessSet& user, Seconds time, CpuTimes& cpu_times);
  void terminate_process(ProcFs& proc, ProcessId process, Seconds time);

  ActionLogger& logger_;
  int core_count_;
  std::optional<GuardStep> max_cpu_step_;
  std::optional<GuardStep> max_login_step_;
  LoginLimits limits_;
  uid_t first_uid_;
  Seconds escalation_interval_;
  Seconds grace_period_;
  EscalationTracker escalation_;
  Seconds polled_at_{};
  CpuTimes cpu_times_;
  std::map<ProcessId, Seconds> kill_deadlines_;
};

}  // namespace jobfit
