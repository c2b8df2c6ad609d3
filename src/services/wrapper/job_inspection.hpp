#pragma once

// Looks at the processes around a wrapper, for parts of its job that no wrapper measures.

#include <sys/types.h>

#include <span>

#include "measure/proc_fs.hpp"
#include "model/measurement.hpp"

namespace jobfit {

struct JobScriptFacts {
  bool has_unmeasured_commands = false;
  bool has_later_wrapper = false;  // One that encloses this wrapper, or follows it in the script.
};

// Reads the scripts between the top of the job of `measurement` and the wrapper of `command`.
JobScriptFacts inspect_job_scripts(ProcFs& proc, const Measurement& measurement,
                                   std::span<const std::string> command);

// The inodes of a process's standard input and output; 0 for one that is not a pipe.
struct StandardPipes {
  ino_t input = 0;
  ino_t output = 0;
};
StandardPipes read_standard_pipes(const ProcFs& proc, pid_t pid);

// Whether this wrapper, which started with `pipes`, is in a shell pipeline with a stage that has no
// wrapper and may need memory.
bool has_unmeasured_stage(ProcFs& proc, StandardPipes pipes);

}  // namespace jobfit
