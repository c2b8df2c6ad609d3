#pragma once

// What /proc shows of a process apart from its counters. Each result is empty if the process has
// exited, or if the caller may not inspect it.

#include "measure/proc_fs.hpp"

namespace jobfit {

std::vector<std::string> read_process_arguments(ProcFs& proc, pid_t pid);

// The value of `name` in the environment with which `pid` started.
std::string read_process_variable(ProcFs& proc, pid_t pid, std::string_view name);

// The target of the link /proc/`pid`/`name`. For a file that has been deleted, as an executable is
// by a package upgrade, this is its former path.
std::string read_process_link(const ProcFs& proc, pid_t pid, std::string_view name);

inline bool is_terminal_path(std::string_view path) {
  return path.starts_with("/dev/pts/") || path.starts_with("/dev/tty");
}

}  // namespace jobfit
