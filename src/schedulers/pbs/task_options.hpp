#pragma once

// Torque's record of a job's -L options: "-L tasks=2:lprocs=4:memory=8gb -L tasks=1". The spaces
// are optional, because qstat may wrap the line at one.

#include <string>
#include <string_view>
#include <vector>

namespace jobfit::pbs {

// Returns the value of each option in `options`.
std::vector<std::string_view> split_task_options(std::string_view options);

// Returns `options` with one space between words, as Evidence::request_form has them.
std::string format_task_options(std::string_view options);

}  // namespace jobfit::pbs
