#pragma once

// How many of a user's examples a model keeps: all recent ones, and older ones of rare names.

#include "analysis/predict/training_example.hpp"

namespace jobfit::predict {

// The total retention cost of the recent examples. The older examples have the same budget.
inline constexpr int kCostBudget = 1024;
inline constexpr int kMaxOldCountPerName = 30;
inline constexpr int kMaxOldCountPerPattern = 160;
inline constexpr int kCostWithoutInputSize = 4;

// Differs between names, and between the patterns of jobs without a name.
inline FeatureHash get_retention_key(const JobFeatures& features) {
  return features.name + features.name_pattern * 31;
}

// Few examples have an input size close to a new job's, so more are kept if that size is known.
inline int get_retention_cost(const TrainingExample& example) {
  return is_known(example.features.input_size) ? 1 : kCostWithoutInputSize;
}

}  // namespace jobfit::predict
