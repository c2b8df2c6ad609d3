#pragma once

#include "formats/parse_input.hpp"

namespace jobfit {

// The task whose files are in `directory`: a Nextflow task's, or the `execution` directory of a
// Cromwell call. Absent for any other directory.
std::optional<JobRecord> read_task_directory(const Path& directory, const ParseSettings& settings);

// Merges into `task` what a scheduler wrote about it in `file`, which may be missing.
void merge_scheduler_messages(JobRecord& task, const Path& file, const ParseSettings& settings);

// Sets the exit code of `task`, and its state unless a scheduler has reported a cause.
void set_task_exit_code(JobRecord& task, std::optional<int> exit_code);

}  // namespace jobfit
