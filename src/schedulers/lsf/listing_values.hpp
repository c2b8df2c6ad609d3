#pragma once

// Values in the output of bjobs -l, for both its parser and the job-end hook.

#include <optional>
#include <string_view>
#include <vector>

#include "base/time.hpp"

namespace jobfit::lsf {

// Splits the row below headings such as MEMLIMIT. A limit is a number and a unit, optionally
// followed by "of" and a host.
std::vector<std::string_view> split_limit_values(std::string_view row);

// The value below `heading` in the limit tables of `listing`, the output of bjobs -l.
std::string_view find_limit(std::string_view listing, std::string_view heading);

// The time from the job's last start to the last event in `listing`.
std::optional<Seconds> find_elapsed_time(std::string_view listing);

}  // namespace jobfit::lsf
