#pragma once

// The agent's actions on a process. Each first checks that the PID has not been reused.

#include <string>

#include "services/agent/process_set.hpp"

namespace jobfit {

// False for a zombie, which has released its memory.
bool is_alive(ProcFs& proc, ProcessId process);

void send_signal(ProcFs& proc, ProcessId process, int signal);
int read_oom_score_adj(ProcFs& proc, pid_t pid);
void write_oom_score_adj(ProcFs& proc, ProcessId process, int adjustment);
void lower_priority(ProcFs& proc, ProcessId process);
// Binds `process` to `cores` of the CPUs in the agent's own affinity mask, selected by `seed`.
void restrict_affinity(ProcFs& proc, ProcessId process, int cores, std::int64_t seed);

// Accesses the executable's file system.
std::optional<uid_t> read_executable_owner(ProcFs& proc, pid_t pid);

// Returns the path of the terminal or file that receives the error output of `pid`, or "".
std::string find_error_stream(ProcFs& proc, pid_t pid);

}  // namespace jobfit
