#pragma once

// Predicts a job's cores and time from its user's earlier jobs, with or without memory data.

#include "analysis/predict/history.hpp"

namespace jobfit::predict {

struct ResourcePrediction {
  // Of the latest runs of the job's name or name pattern, scaled to its cores and input size.
  ResourceDemand recent_demand;
  // For a scheduler's backfill, where an underestimate kills nothing. Absent unless it is below the
  // job's time limit.
  std::optional<Seconds> time_estimate;
};

// `submit_time` is in seconds since 1970, and 0 for a job that has not been submitted.
ResourcePrediction predict_resources(const JobFeatures& job, std::uint32_t submit_time,
                                     const UserModelView& user_model);

}  // namespace jobfit::predict
