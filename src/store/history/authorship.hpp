#pragma once

// Separates what the scheduler and the agent wrote about a job from what its user can write.

#include "store/history/rows.hpp"

namespace jobfit {

// Whether `measurement` is a final record of the agent that its user cannot have written.
bool is_verified_measurement(const Measurement& measurement);

// The derived fields of `row` must be current.
Author find_peak_author(const JobRow& row, std::span<const Measurement> measurements);

// Sets site_flags and site_peak of `row`, whose other derived fields must be current.
void derive_site_fields(JobRow& row, std::span<const Measurement> measurements);

}  // namespace jobfit
