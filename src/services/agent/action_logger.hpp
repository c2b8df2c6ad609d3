#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "base/bounded_task_queue.hpp"
#include "model/guard_action.hpp"

namespace jobfit {

// Reports each guard action to the log, the job's owner and the job's record. Thread-safe, and
// never blocks on a full pipe or a hung file server.
class ActionLogger {
 public:
  struct Subject {
    std::int64_t serial = 0;  // Of the ProcessSet.
    uid_t uid = 0;
    std::string user;
    std::string name;    // "job 12"
    std::string stream;  // The owner's terminal or error file, or empty.
  };
  using Counts = std::map<std::tuple<GuardCause, GuardStep, bool>, std::int64_t>;
  using Sanitizer = std::function<std::string(std::string_view)>;

  // `sanitize_text` makes user-supplied text safe for a terminal.
  explicit ActionLogger(Sanitizer sanitize_text) : sanitize_text_(std::move(sanitize_text)) {}

  void log_message(std::string_view text);
  void report_action(const Subject& subject, const GuardAction& action);
  void notify_owner(const Subject& subject, std::string_view message);

  // Returns the actions since the previous call, each with its ProcessSet's serial.
  std::vector<std::pair<std::int64_t, GuardAction>> pop_actions();
  Counts get_counts();
  void drain_queues(Seconds timeout);

 private:
  Sanitizer sanitize_text_;
  BoundedTaskQueue log_queue_{kKiB * 256};
  BoundedTaskQueue notification_queue_{kKiB * 256};
  std::mutex mutex_;
  std::vector<std::pair<std::int64_t, GuardAction>> actions_;
  Counts counts_;
};

}  // namespace jobfit
