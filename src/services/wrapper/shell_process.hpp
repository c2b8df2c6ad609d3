#pragma once

#include <optional>
#include <string>
#include <vector>

#include "measure/proc_fs.hpp"

namespace jobfit {

// A running shell, and the script that it executes.
struct ShellProcess {
  enum class Source {
    named_file,   // `bash job.sh`
    forked_file,  // A script without an interpreter line, which bash runs in a copy of itself.
    argument,     // `bash -c TEXT`
    input,        // `bash <job.sh`, or a pipe
    terminal,
  };
  pid_t pid = 0;
  Path executable;
  std::vector<std::string> arguments;
  size_t operand_index = 0;  // Of the first argument that is not an option.
  Source source{};
  Path file;                          // Empty unless the source is a file.
  std::optional<std::string> script;  // Absent if it is not in a regular file or an argument.
};

// Absent if `pid` is not a shell. For a subshell, returns the shell that it was forked from.
std::optional<ShellProcess> read_shell_process(ProcFs& proc, pid_t pid);

}  // namespace jobfit
