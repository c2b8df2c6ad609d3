#pragma once

// A script and the scheduler's record of its last run give different features for one job. These
// functions convert the script's features to the record's, so that both get the same prediction.

#include <span>

#include "analysis/predict/training_example.hpp"

namespace jobfit::predict {

// Takes from the latest run of the same name the queue and time limit that `job` leaves to the
// site's defaults, and the core count if the scheduler may have raised it for the same request.
JobFeatures complete_features(JobFeatures job, std::span<const TrainingExample> examples);

// For a job that requests memory per core: the factor by which its allocation will exceed its
// request, because the scheduler allocates whole cores or whole nodes. At least 1.
double estimate_allocation_ratio(const JobFeatures& job, std::span<const TrainingExample> examples);

}  // namespace jobfit::predict
