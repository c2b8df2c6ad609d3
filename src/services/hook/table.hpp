#pragma once

#include "base/config.hpp"
#include "model/job_attempt.hpp"

namespace jobfit {

// Precomputes the hook's decision for each known job, for hooks/slurm/job_submit.lua, which must
// not spawn a process. Writes one file per user, and returns the file count.
Result<int> write_hook_table(Scheduler scheduler, const Path& store, const Path& output_directory,
                             const Config& config);

}  // namespace jobfit
