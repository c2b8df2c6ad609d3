#include "services/agent/process_control.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "base/text.hpp"
#include "measure/process_info.hpp"

namespace jobfit {
namespace {

// These system call numbers are the same on every architecture, and newer than the build's headers.
constexpr long kPidfdSendSignal = 424;
constexpr long kPidfdOpen = 434;

std::vector<int> list_threads(ProcFs& proc, ProcessId process) {
  auto threads = proc.list_numeric_entries(fmt("{}/task", process.pid));
  if (!is_alive(proc, process)) threads.clear();
  return threads;
}

}  // namespace

bool is_alive(ProcFs& proc, ProcessId process) {
  const auto stat = proc.read_stat(process.pid);
  return stat && stat->start_time == process.start_time &&
         (stat->state != 'Z' || stat->thread_count > 1);
}

// The pidfd is opened before the check, so it refers to the checked process. Before Linux 5.3 kill
// is used, which is wrong only if PIDs wrap around between two system calls.
void send_signal(ProcFs& proc, ProcessId process, int signal) {
  const Fd pidfd(static_cast<int>(syscall(kPidfdOpen, process.pid, 0)));
  if ((!pidfd && errno == ESRCH) || process.pid <= 1 || !is_alive(proc, process)) return;
  if (pidfd) {
    syscall(kPidfdSendSignal, pidfd.get(), signal, nullptr, 0);
  } else {
    kill(process.pid, signal);
  }
}

int read_oom_score_adj(ProcFs& proc, pid_t pid) {
  return parse_number<int>(trim(proc.read_text(fmt("{}/oom_score_adj", pid)))).value_or(0);
}

void write_oom_score_adj(ProcFs& proc, ProcessId process, int adjustment) {
  const auto file =
      open_file(proc.root() / fmt("{}/oom_score_adj", process.pid), O_WRONLY | O_TRUNC);
  if (file && is_alive(proc, process))
    std::ignore = write_all(file->get(), fmt("{}\n", adjustment), "");
}

void lower_priority(ProcFs& proc, ProcessId process) {
  for (const int thread : list_threads(proc, process)) setpriority(PRIO_PROCESS, thread, 19);
}

void restrict_affinity(ProcFs& proc, ProcessId process, int cores, std::int64_t seed) {
  cpu_set_t mask;
  if (sched_getaffinity(0, sizeof mask, &mask) != 0) return;
  std::vector<int> allowed_cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &mask)) allowed_cpus.push_back(cpu);
  }
  CPU_ZERO(&mask);
  for (int i = 0; i < std::min(cores, CPU_SETSIZE); ++i) {
    CPU_SET(allowed_cpus[(seed * cores + i) % allowed_cpus.size()], &mask);
  }
  for (const int thread : list_threads(proc, process))
    sched_setaffinity(thread, sizeof mask, &mask);
}

std::optional<uid_t> read_executable_owner(ProcFs& proc, pid_t pid) {
  struct stat status{};
  if (stat((proc.root() / fmt("{}/exe", pid)).c_str(), &status) != 0) return std::nullopt;
  return status.st_uid;
}

std::string find_error_stream(ProcFs& proc, pid_t pid) {
  for (const int descriptor : {STDERR_FILENO, STDOUT_FILENO, STDIN_FILENO}) {
    std::error_code ignored;
    std::string target =
        std::filesystem::read_symlink(proc.root() / fmt("{}/fd/{}", pid, descriptor), ignored);

    const bool is_file = target.starts_with('/') && !target.starts_with("/dev/");
    // Standard output may be the job's data, which a message would corrupt.
    if (is_terminal_path(target) || (is_file && descriptor == STDERR_FILENO)) return target;
  }
  return {};
}

}  // namespace jobfit
