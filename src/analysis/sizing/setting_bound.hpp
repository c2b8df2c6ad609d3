#pragma once

#include "analysis/sizing/recommendation.hpp"

namespace jobfit {

// The bound that the memory settings of the measured runs put on a recommendation. `allocation` is
// what the job gets now.
//
// A heap, a buffer or a mapped file only prevents a reduction, unless the size `follows_kill`. A
// default heap shrinks with the limit, so its bound may also raise a request.
RequestLowerBound compute_setting_bound(const SizingInput& input, std::optional<Bytes> allocation,
                                        bool follows_kill);

}  // namespace jobfit
