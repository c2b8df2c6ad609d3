#pragma once

// Fits peak memory as a function of problem size to a few small trials.

#include <span>

#include "base/bytes.hpp"

namespace jobfit {

struct Trial {
  double size = 0;  // Positive, in any unit.
  Bytes peak;
};

// peak = intercept + coefficient × size ^ exponent
struct GrowthModel {
  double exponent = 0;  // 0 is constant, and 1 linear.
  Bytes intercept;
  double coefficient = 0;  // In bytes.

  Bytes predict_peak(double size) const;
};

struct Extrapolation {
  GrowthModel model;
  Bytes peak;
  Bytes lower_bound;  // Over all models that fit about equally well.
  Bytes upper_bound;
};

// Prefers the simplest model that fits. If `trials` are inconclusive, the error names a trial that
// would help. `trials` must be in strictly ascending order of size.
Result<Extrapolation> extrapolate_peak(std::span<const Trial> trials, double size);

}  // namespace jobfit
