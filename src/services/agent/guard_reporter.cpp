#include "services/agent/guard_reporter.hpp"

#include "base/text.hpp"
#include "schedulers/kept_limit.hpp"
#include "services/agent/account.hpp"

namespace jobfit {

GuardReporter::GuardReporter(Path store, Path cgroup_root, Config config, ActionLogger& logger)
    : store_{std::move(store)},
      cgroup_root_(std::move(cgroup_root)),
      config_(std::move(config)),
      logger_(logger) {}

void GuardReporter::report_if_due(Seconds time) {
  if (time < next_report_at_) return;
  next_report_at_ = time + kGuardReportInterval;
  queue_.enqueue_task({[this] { return write_report(); }, Bytes(), "report"});
}

void GuardReporter::withdraw_report(Seconds timeout) {
  const auto remove_report = [this] {
    std::ignore = run_as_owner(store_.root, [&] {
      remove_guard_report(store_, GuardState::ready, get_host_name());
      return Result<>();
    });
    return true;
  };
  queue_.enqueue_task({remove_report, Bytes(), "report"});
  queue_.wait_until_empty(timeout);
}

std::string GuardReporter::check_node() {
  const auto scheduler = detect_local_scheduler(config_);
  if (!scheduler) return "Put the scheduler's commands on the agent's PATH.";
  const KeptLimitSupport* support = get_backend(*scheduler).kept_limit;
  if (support == nullptr) return fmt("{} cannot keep limits.", get_display_name(*scheduler));
  if (support->find_site_blockers == nullptr) return "";
  const auto blockers = support->find_site_blockers(cgroup_root_);
  is_scheduler_permissive_ =
      blockers && !std::ranges::contains(*blockers, kReservationEnforcedCode, &Finding::code);
  if (!blockers)
    return fmt("Let the agent read the scheduler's settings: {}.", blockers.error().message);
  return join(std::vector(std::from_range, *blockers | std::views::transform(&Finding::fix)), " ");
}

bool GuardReporter::write_report() {
  const std::string reason = check_node();
  const Result<> written = run_as_owner(store_.root, [&] {
    return write_guard_report(store_, reason.empty() ? GuardState::ready : GuardState::blocked,
                              {get_host_name(), reason});
  });
  std::string status = reason.empty() ? "this node qualifies for kept limits"
                                      : "this node does not qualify for kept limits. " + reason;
  if (!written) status += "; the hooks cannot learn that: " + written.error().message;
  if (status != logged_status_) logger_.log_message(logged_status_ = std::move(status));
  return written.has_value();
}

}  // namespace jobfit
