#pragma once

#include <optional>

#include "model/timeline.hpp"

namespace jobfit {

// The time until memory reaches `threshold`, if it has recently been growing steadily, or if the
// teeth of a sawtooth have been rising. A single step is not steady growth.
std::optional<Seconds> estimate_time_to_reach(const Timeline& timeline, Bytes threshold);

}  // namespace jobfit
