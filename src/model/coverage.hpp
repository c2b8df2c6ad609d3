#pragma once

#include <span>

#include "model/measurement.hpp"

namespace jobfit {

// Sets the coverage of `total`, the sum of `outermost`: those `records` that no other encloses. A
// launcher's record alone is partial, but is complete together with the records of all its tasks.
void set_total_coverage(Measurement& total, std::span<const Measurement* const> outermost,
                        std::span<const Measurement> records);

}  // namespace jobfit
