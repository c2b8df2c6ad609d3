#include "services/wrapper/supervisor.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cmath>

#include "base/subprocess.hpp"

namespace jobfit {
namespace {

Seconds get_monotonic_time() { return std::chrono::steady_clock::now().time_since_epoch(); }

Seconds to_seconds(timeval time) {
  return std::chrono::seconds(time.tv_sec) + std::chrono::microseconds(time.tv_usec);
}

void raise_with_default_action(int signal_number) {
  sigset_t mask;
  sigemptyset(&mask);
  sigaddset(&mask, signal_number);
  signal(signal_number, SIG_DFL);
  raise(signal_number);
  pthread_sigmask(SIG_UNBLOCK, &mask, nullptr);
  pthread_sigmask(SIG_BLOCK, &mask, nullptr);
}

}  // namespace

Supervisor::Supervisor()
    : inherited_descriptors_(list_open_descriptors()),
      excluded_pids_(ProcFs().list_children(getpid(), 1)),
      parent_(getppid()) {
  sigset_t all_signals;
  sigfillset(&all_signals);
  pthread_sigmask(SIG_BLOCK, &all_signals, &original_mask_);
  struct sigaction default_action{};  // An inherited SIG_IGN would discard exit statuses.
  sigaction(SIGCHLD, &default_action, &original_sigchld_);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  // Reopen any closed standard stream, so that none of the wrapper's files gets its descriptor.
  for (int stream = 0; stream <= STDERR_FILENO; ++stream) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDWR | O_CLOEXEC);
  }
}

void Supervisor::stop_probe() {
  if (!probe_ || probe_reaped_) return;
  kill(probe_->pid(), SIGKILL);
  waitpid(probe_->pid(), nullptr, 0);
}

Result<> Supervisor::launch_command(const std::vector<std::string>& command) {
  const std::vector<char*> arguments = make_argv(command);
  std::array<int, 2> pipe_fds{};
  if (pipe2(pipe_fds.data(), O_CLOEXEC) != 0)
    return make_errno_error("cannot run {}", command.front());
  const Fd error_reader(pipe_fds[0]);
  Fd error_writer(pipe_fds[1]);
  command_ = fork();
  if (command_ < 0) return make_errno_error("cannot run {}", command.front());
  if (command_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);  // SIGKILL cannot be forwarded.
    sigaction(SIGCHLD, &original_sigchld_, nullptr);
    pthread_sigmask(SIG_SETMASK, &original_mask_, nullptr);
    execvp(arguments.front(), arguments.data());
    const int error = errno;
    _exit(write(error_writer.get(), &error, sizeof error) > 0 ? 127 : 126);
  }
  error_writer = Fd();
  if (auto probe = SignalProbe::start_helper(command_)) {
    excluded_pids_.push_back(probe->pid());
    probe_ = std::move(*probe);
  }
  int error = 0;
  if (read(error_reader.get(), &error, sizeof error) <= 0) return {};
  waitpid(command_, nullptr, 0);
  errno = error;
  return make_errno_error("cannot run {}", command.front());
}

void Supervisor::release_descriptors() {
  const Fd dev_null(open("/dev/null", O_RDWR | O_CLOEXEC));
  for (const int descriptor : inherited_descriptors_) {
    if (descriptor < STDERR_FILENO) dup2(dev_null.get(), descriptor);
    if (descriptor > STDERR_FILENO) close(descriptor);
  }
}

int Supervisor::wait_for_command(std::function_ref<void(int)> on_signal) {
  const Fd signal_fd = open_signalfd();
  int probe_fd = probe_ ? probe_->descriptor() : -1;
  for (;;) {
    if (const auto status = reap_children()) return *status;
    const Seconds timeout =
        forwarder_.get_next_deadline().value_or(Seconds::max()) - get_monotonic_time();
    const double milliseconds =
        std::clamp(std::ceil(timeout.count() * 1e3), 0.0, signal_fd ? 1e9 : 50);
    std::array<pollfd, 2> poll_fds{{{signal_fd.get(), POLLIN, 0}, {probe_fd, POLLIN, 0}}};
    poll(poll_fds.data(), poll_fds.size(), static_cast<int>(milliseconds));

    const Seconds time = get_monotonic_time();
    while (const auto info = read_signal(signal_fd)) handle_signal(*info, time, on_signal);
    if (poll_fds[1].revents == 0) {
      for (const SignalInfo& due : forwarder_.pop_due_signals(time)) forward_signal(due);
      if (!forwarder_.get_next_deadline()) signals_from_tree_.clear();
    } else if (const auto info = probe_->receive_signal()) {
      forwarder_.on_probe_signal(*info, time);
    } else {
      probe_fd = -1;
    }
  }
}

void Supervisor::handle_signal(const SignalInfo& info, Seconds time,
                               std::function_ref<void(int)> on_signal) {
  const bool is_from_wrapper = info.sender == getpid() || (probe_ && info.sender == probe_->pid());
  if (info.number == SIGCHLD || is_from_wrapper) return;
  if (is_in_command_tree(info.sender)) signals_from_tree_.push_back(info);
  forwarder_.on_wrapper_signal(info, time);
  if (info.number != SIGCONT && info.number != SIGWINCH) on_signal(info.number);
}

bool Supervisor::is_in_command_tree(pid_t sender) const {
  ProcFs proc;
  while (sender > 1 && sender != command_ && !is_excluded(sender)) {
    const auto stat = proc.read_stat(sender);
    if (stat && stat->ppid == getpid()) return true;
    sender = stat ? stat->ppid : 0;
  }
  return sender == command_;
}

// A signal from the command to its parent is meant for the wrapper's parent. Without the probe, it
// may have been sent to the whole process group and have been delivered already.
void Supervisor::forward_signal(const SignalInfo& info) {
  if (!std::ranges::contains(signals_from_tree_, info)) {
    kill(command_, info.number);
  } else if (probe_ && !probe_reaped_ && getppid() == parent_ && parent_ > 1) {
    kill(parent_, info.number);
  }
}

std::optional<int> Supervisor::reap_children() {
  std::optional<int> exit_status;
  std::optional<int> stop_signal;
  {
    const std::scoped_lock lock(mutex_);
    int status = 0;
    rusage usage{};
    // __WNOTHREAD: other threads reap their own children.
    for (pid_t pid = 0;
         (pid = wait4(-1, &status, WNOHANG | WUNTRACED | __WNOTHREAD, &usage)) > 0;) {
      if (pid == command_ && WIFSTOPPED(status)) stop_signal = WSTOPSIG(status);
      if (WIFSTOPPED(status)) continue;
      if (pid == command_) exit_status = status;
      probe_reaped_ |= probe_ && pid == probe_->pid();
      if (is_excluded(pid)) continue;
      reaped_.faults += usage.ru_minflt + usage.ru_majflt;
      reaped_.cpu_time += to_seconds(usage.ru_utime) + to_seconds(usage.ru_stime);
      reaped_.max_rss = std::max(reaped_.max_rss, kKiB * usage.ru_maxrss);
    }
  }
  if (stop_signal && !exit_status) stop_self(*stop_signal);
  return exit_status;
}

// A shell knows that a job is suspended only when its own child stops.
void Supervisor::stop_self(int signal_number) {
  if (!probe_ || probe_reaped_ || forwarder_.has_pending(SIGCONT)) return;
  forwarder_.discard_signal(signal_number);
  probe_->expect_stop();
  raise_with_default_action(signal_number);
}

bool Supervisor::is_excluded(pid_t child) const {
  return std::ranges::contains(excluded_pids_, child);
}

ReapedUsage Supervisor::get_reaped_usage() const {
  const std::scoped_lock lock(mutex_);
  return reaped_;
}

void Supervisor::follow_process_group() {
  if (probe_) probe_->follow_process_group();
}

void exit_with_wait_status(int wait_status) {
  if (WIFSIGNALED(wait_status)) {
    prctl(PR_SET_DUMPABLE, 0);  // The wrapper's core dump would overwrite the command's.
    raise_with_default_action(WTERMSIG(wait_status));
  }
  _exit(decode_wait_status(wait_status));
}

}  // namespace jobfit
