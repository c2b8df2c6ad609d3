#pragma once

// How a scheduler's options state cores and time.

#include "schedulers/syntax.hpp"

namespace jobfit {

// Lists are separated by spaces. A function that is marked optional may be null.
struct ResourceSyntax {
  std::string_view time_options;  // Those that set the time limit, the usual one first.
  // Options with which another time limit could contradict the script.
  std::string_view conflicting_time_options;
  std::string_view estimate_option;  // A run time that never kills the job; may be empty.
  // The values of MemoryRequest::form whose total does not depend on the core count.
  std::string_view total_memory_forms;
  std::string_view core_assumption;  // A sentence about the result of format_core_options.

  std::string (*format_time)(Seconds time);
  // The changes that give `submission` `cores` cores on one host; empty if there are none. With
  // `keeps_tasks`, its task count stays the same.
  std::vector<OptionChange> (*make_core_changes)(const Submission& submission, int cores,
                                                 bool keeps_tasks);
  // The options that give `job` `cores` cores on one host. Empty if they are part of the memory
  // option, whose form in `memory_request` is then updated. Absent if the job cannot be restated.
  std::optional<std::string> (*format_core_options)(const JobAttempt& job, int cores,
                                                    MemoryRequest& memory_request);
  // Optional: the smallest estimate that the site accepts with `limit`. Absent if it accepts none.
  std::optional<Seconds> (*get_min_estimate)(Seconds limit, const Config& config);
};

inline const ResourceSyntax& get_resource_syntax(Scheduler scheduler) {
  return *get_syntax(scheduler).resource_syntax;
}

// The change that sets the option `key` of `submission` to `value`, or adds it.
OptionChange make_option_change(const Submission& submission, std::string_view key,
                                std::string value);

// "HH:MM:SS", where the hours may exceed 24.
std::string format_clock_time(Seconds time);

namespace slurm {
extern const ResourceSyntax kResourceSyntax;
}
namespace pbs {
extern const ResourceSyntax kTorqueResourceSyntax, kProResourceSyntax;
}
namespace lsf {
extern const ResourceSyntax kResourceSyntax;
}
namespace gridengine {
extern const ResourceSyntax kResourceSyntax;
}

}  // namespace jobfit
