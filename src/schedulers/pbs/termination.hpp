#pragma once

#include <optional>
#include <string_view>

#include "model/job_record.hpp"

namespace jobfit::pbs {

// The termination attributes of a Torque or PBS Pro job.
struct TerminationInfo {
  std::string_view state_code;  // job_state
  std::optional<int> status;
  std::string_view comment;
  std::string_view deleted_by;
};

// Sets the state and its evidence. Call it after the scheduler, times and sizes are set.
void set_termination(JobRecord& record, const TerminationInfo& termination);

void set_killed_for(JobRecord& record, LimitKind resource);

// `name` is a resource such as "mem", "pvmem" or "walltime".
std::optional<LimitKind> parse_limit_kind(std::string_view name);

}  // namespace jobfit::pbs
