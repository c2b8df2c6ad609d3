#pragma once

#include <string>

#include "model/measurement.hpp"

namespace jobfit {

// Says what `measurement` missed, and how to measure it. Empty if no gap is known.
std::string format_coverage_gaps(const Measurement& measurement);

}  // namespace jobfit
