#pragma once

// Selects requests from a forecast.

#include "analysis/predict/forecast.hpp"
#include "analysis/predict/predict.hpp"

namespace jobfit::predict {

// The limit of each attempt. The first is at least `min_size`; otherwise it exceeds the job's
// request only if similar jobs have outgrown that.
std::vector<CandidateRequest> plan_steps(const Forecast& forecast, const ForecastInput& input,
                                         Bytes min_size, const SiteModel& site, Policy policy);

// Jobs on one node share its free memory, so a reservation need not cover every peak. It is above
// the median, because the elements of an array share nodes and exceed their reservations together.
Bytes select_reservation(const Forecast& forecast);

}  // namespace jobfit::predict
