#pragma once

#include <span>

#include "analysis/predict/training_example.hpp"

namespace jobfit::predict {

// The demand of the latest 30 runs of the job's name or, if there are fewer than three, of its name
// pattern. Only runs with the job's core count say anything about its cores.
ResourceDemand summarize_recent_demand(const JobFeatures& job,
                                       std::span<const TrainingExample> examples);

// The demand of one run, as it ran.
ResourceDemand get_example_demand(const TrainingExample& example);

}  // namespace jobfit::predict
