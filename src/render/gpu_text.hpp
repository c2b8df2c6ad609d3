#pragma once

#include <string>

#include "base/json.hpp"
#include "model/measurement.hpp"

namespace jobfit {

// The GPU lines of `why` and `run`. Empty for a job without GPUs. `measurement` may be null.
std::string format_gpu_lines(const JobAttempt& job, const Measurement* measurement);

// Adds the GPU fields of `jobs --json` to the object `json`.
void add_gpu_fields(Json& json, const JobAttempt& job);

}  // namespace jobfit
