#pragma once

namespace jobfit::predict {

// The number of latest runs of a name that bound its memory, cores and time.
inline constexpr int kMaxRecentRunCount = 30;

// With fewer runs of a name, those of its name pattern are used too.
inline constexpr int kMinSameNameRunCount = 3;

// With fewer completed runs, a prediction is mostly an allowance for uncertainty.
inline constexpr int kMinCompletedRunCount = 3;

}  // namespace jobfit::predict
