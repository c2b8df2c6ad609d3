#pragma once

// Estimates a job's run time for a scheduler's backfill, where an underestimate kills nothing.

#include "analysis/predict/history.hpp"

namespace jobfit::predict {

// `examples` are the user's jobs that ended before `submit_time`, and `log_penalty_scale` is
// SiteModel::log_time_penalty_scale. Absent unless the estimate is below the job's time limit.
std::optional<Seconds> estimate_run_time(const JobFeatures& job, std::uint32_t submit_time,
                                         std::span<const TrainingExample> examples,
                                         double log_penalty_scale);

// An absent estimate stands for the time limit, which is never an underestimate.
bool is_underestimate(std::optional<Seconds> estimate, const TrainingExample& example);

// Adjusts SiteModel::log_time_penalty_scale, so that a fixed share of jobs is underestimated.
class TimePenaltyFeedback {
 public:
  void add_outcome(bool was_underestimated);  // In order of end time.
  double log_scale() const { return log_scale_; }

 private:
  double log_scale_ = 0;
  double outcome_count_ = 0;
};

}  // namespace jobfit::predict
