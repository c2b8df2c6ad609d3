#include "services/agent/action_logger.hpp"

#include <unistd.h>

#include "base/host.hpp"
#include "services/agent/account.hpp"

namespace jobfit {

void ActionLogger::log_message(std::string_view text) {
  std::string line =
      fmt("{} {}\n", format_utc_time(floor<std::chrono::seconds>(now())), sanitize_text_(text));
  const Bytes size(std::ssize(line));
  log_queue_.enqueue_task({[line = std::move(line)] {
                             std::ignore = write_all(STDERR_FILENO, line, "");
                             return true;
                           },
                           size});
}

void ActionLogger::report_action(const Subject& subject, const GuardAction& action) {
  {
    const std::scoped_lock lock(mutex_);
    actions_.emplace_back(subject.serial, action);
    ++counts_[{action.cause, action.step, action.enforced}];
  }
  log_message(fmt("{} of {} ({}). {}", describe_action(action, subject.name), subject.user,
                  get_enum_name(action.cause), action.evidence));
  if (!action.enforced) return;
  const std::string_view requeue_notice =
      action.cause == GuardCause::lowered_reservation
          ? " That was jobfit's mistake, so it requeues the job with your request."
          : "";
  notify_owner(subject, fmt("jobfit on {} {}. {}{}", get_host_name(),
                            describe_action(action, "your " + subject.name), action.evidence,
                            requeue_notice));
}

void ActionLogger::notify_owner(const Subject& subject, std::string_view message) {
  if (subject.stream.empty()) return;
  const std::string text = sanitize_text_(message);
  notification_queue_.enqueue_task({[subject, text] {
                                      notify_user(subject.uid, subject.stream, text);
                                      return true;
                                    },
                                    Bytes(std::ssize(text))});
}

std::vector<std::pair<std::int64_t, GuardAction>> ActionLogger::pop_actions() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(actions_, {});
}

ActionLogger::Counts ActionLogger::get_counts() {
  const std::scoped_lock lock(mutex_);
  return counts_;
}

void ActionLogger::drain_queues(Seconds timeout) {
  notification_queue_.wait_until_empty(timeout);
  log_queue_.wait_until_empty(timeout);
}

}  // namespace jobfit
