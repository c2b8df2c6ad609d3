#pragma once

#include "analysis/predict/resource_prediction.hpp"
#include "schedulers/syntax.hpp"

namespace jobfit {

// The option that gives the scheduler a run time for backfill that never kills the job. Absent if
// the scheduler has none, the job has its own or no time limit, or history gives none below it.
std::optional<OptionChange> make_time_estimate_change(const Submission& submission,
                                                      const predict::ResourcePrediction& prediction,
                                                      const Config& config);

}  // namespace jobfit
