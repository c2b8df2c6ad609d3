#pragma once

#include <csignal>
#include <functional>
#include <mutex>
#include <string>
#include <vector>

#include "measure/process_tree.hpp"
#include "services/wrapper/signal_forwarder.hpp"

namespace jobfit {

// Runs a command transparently: the wrapper forwards signals to the command and stops when it
// stops, and a SIGKILL of the wrapper also kills the command.
// Construct at most one, on the main thread, before any other thread starts.
class Supervisor {
 public:
  Supervisor();

  Result<> launch_command(const std::vector<std::string>& command);

  // Closes the wrapper's copies of the inherited descriptors, except standard error, so that a
  // pipe's reader gets EOF when the command closes it.
  void release_descriptors();

  // Returns the command's wait status. Calls `on_signal` for each signal from another process.
  int wait_for_command(std::function_ref<void(int)> on_signal);
  void stop_probe();

  // Thread-safe.
  pid_t command() const { return command_; }
  bool is_excluded(pid_t child) const;
  ReapedUsage get_reaped_usage() const;
  void follow_process_group();

 private:
  void handle_signal(const SignalInfo& info, Seconds time, std::function_ref<void(int)> on_signal);
  bool is_in_command_tree(pid_t sender) const;
  void forward_signal(const SignalInfo& info);
  std::optional<int> reap_children();
  void stop_self(int signal_number);

  sigset_t original_mask_{};
  struct sigaction original_sigchld_{};
  std::vector<int> inherited_descriptors_;
  std::vector<pid_t> excluded_pids_;
  pid_t command_ = 0;
  std::optional<SignalProbe> probe_;
  bool probe_reaped_ = false;
  SignalForwarder forwarder_;
  pid_t parent_;
  std::vector<SignalInfo> signals_from_tree_;  // A subset of those pending in `forwarder_`.

  mutable std::mutex mutex_;
  ReapedUsage reaped_;
};

// Exits with the exit code, or by the signal, that `wait_status` encodes.
[[noreturn]] void exit_with_wait_status(int wait_status);

}  // namespace jobfit
