#pragma once

#include <optional>
#include <string_view>

#include "model/job_attempt.hpp"

namespace jobfit::lsf {

// The job's total for `specification`, a value of bsub -gpu such as "num=2/task:mode=shared". The
// count is per host by default, and is 1 if it is omitted.
int count_specified_gpus(std::string_view specification, int task_count, int host_count);

// These set the GPU request of `job` if it has none. Call them after its cores and nodes are set.
void set_gpu_specification(JobAttempt& job, std::string_view specification);
// From rusage[ngpus_physical=] and its predecessors.
void set_gpu_reservation(JobAttempt& job, std::string_view requirement);
// From the directives of `script`.
void set_script_gpus(JobAttempt& job, std::string_view script);

}  // namespace jobfit::lsf
