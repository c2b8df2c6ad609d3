#include "services/wrapper/signal_probe.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "measure/proc_fs.hpp"

namespace jobfit {
namespace {

bool is_stopped(pid_t pid) {
  const auto stat = ProcFs().read_stat(pid);
  return stat && stat->state == 'T';
}

void run_probe(int socket, pid_t wrapper, pid_t command) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const Fd signal_fd = open_signalfd();
  for (bool stopping = false;;) {
    std::array<pollfd, 2> poll_fds{{{socket, POLLIN, 0}, {signal_fd.get(), POLLIN, 0}}};
    const bool timed_out = poll(poll_fds.data(), poll_fds.size(), stopping ? 200 : -1) == 0;
    if (timed_out && !is_stopped(command)) {
      stopping = is_stopped(wrapper) && kill(wrapper, SIGCONT) == 0;
    }
    while (const auto info = read_signal(signal_fd))
      send(socket, &*info, sizeof *info, MSG_NOSIGNAL);
    if (poll_fds[0].revents == 0) continue;
    if (char request = 0; recv(socket, &request, 1, 0) <= 0) return;
    stopping = true;
  }
}

}  // namespace

Result<SignalProbe> SignalProbe::start_helper(pid_t command) {
  const pid_t wrapper = getpid();
  auto helper =
      fork_helper("signal-probe", {}, [&](int socket) { run_probe(socket, wrapper, command); });
  if (!helper) return propagate_error(helper);
  SignalProbe probe;
  probe.helper_ = std::move(*helper);
  probe.command_ = command;
  probe.process_group_ = getpgrp();
  return probe;
}

std::optional<SignalInfo> SignalProbe::receive_signal() const {
  SignalInfo info;
  if (recv(descriptor(), &info, sizeof info, 0) != sizeof info) return std::nullopt;
  return info;
}

void SignalProbe::follow_process_group() {
  const pid_t process_group = getpgid(command_);
  if (process_group < 0 || std::exchange(process_group_, process_group) == process_group) return;
  // setpgid cannot join a group in another session. In that case, at least leave the wrapper's.
  if (setpgid(pid(), process_group) != 0) setpgid(pid(), pid());
}

void SignalProbe::expect_stop() const { send(descriptor(), "s", 1, MSG_NOSIGNAL | MSG_DONTWAIT); }

Fd open_signalfd() {
  sigset_t all_signals;
  sigfillset(&all_signals);
  return Fd(signalfd(-1, &all_signals, SFD_CLOEXEC | SFD_NONBLOCK));
}

std::optional<SignalInfo> read_signal(const Fd& signal_fd) {
  signalfd_siginfo siginfo{};
  if (::read(signal_fd.get(), &siginfo, sizeof siginfo) != sizeof siginfo) return std::nullopt;
  return SignalInfo{static_cast<int>(siginfo.ssi_signo), static_cast<pid_t>(siginfo.ssi_pid)};
}

}  // namespace jobfit
