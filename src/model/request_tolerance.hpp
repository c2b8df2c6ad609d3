#pragma once

namespace jobfit {

// Two requests whose ratio is at most this differ only by rounding: see is_same_request.
inline constexpr double kMaxSameRequestRatio = 1.01;

}  // namespace jobfit
