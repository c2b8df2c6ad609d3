#pragma once

#include <optional>

#include "services/helper_process.hpp"

namespace jobfit {

struct SignalInfo {
  int number = 0;
  pid_t sender = 0;
  bool operator==(const SignalInfo&) const = default;
};

// Detects whether the command has also received a signal that the wrapper received.
//
// siginfo does not show whether a signal was sent to one process, to its group or, as by `scancel`,
// to every process of a job. So an idle helper in the command's job and process group reports the
// signals that it receives. No sender is expected to signal only the helper.
class SignalProbe {
 public:
  // Call with all signals blocked.
  static Result<SignalProbe> start_helper(pid_t command);

  pid_t pid() const { return helper_.pid; }
  int descriptor() const { return helper_.socket.get(); }

  // Call once `descriptor()` is readable. Returns nullopt if the helper has been killed.
  std::optional<SignalInfo> receive_signal() const;

  // Moves the helper if the command has changed its process group.
  void follow_process_group();

  // Call before the wrapper stops. The helper then continues the wrapper when the command resumes.
  void expect_stop() const;

 private:
  HelperProcess helper_;
  pid_t command_ = 0;
  pid_t process_group_ = 0;
};

// Opens a signalfd for all blocked signals.
Fd open_signalfd();
std::optional<SignalInfo> read_signal(const Fd& signal_fd);

}  // namespace jobfit
