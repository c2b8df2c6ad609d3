#pragma once

// RLIMIT_DATA counts a process's private mappings, touched or not (Linux 4.7 and later). Above it
// an allocation fails, so the job ends with an ordinary error and is not killed.

#include "model/job_record.hpp"

namespace jobfit {

struct ProcessDataLimit {
  Bytes size;
  int request_multiplier = 1;  // The job's request is `size` times this.
};

// The RLIMIT_DATA that the scheduler derives from the job's request, if any.
std::optional<ProcessDataLimit> get_process_data_limit(const JobRecord& record);

// The mean cgroup limit of the tasks of Torque's -L, which sets no RLIMIT_DATA.
std::optional<ProcessDataLimit> get_task_limit(const JobRecord& record);

// Whether an unmeasured job completed with a sum of RSS that its data limit allows only with over
// two full-size processes per core. Those are probably forks that share their pages.
bool has_implausible_rss_sum(const JobRecord& record);
// A sentence on how the scheduler of `job` enforces `limit`.
std::string describe_process_data_limit(const JobAttempt& job, const ProcessDataLimit& limit);

}  // namespace jobfit
