#pragma once

#include <span>
#include <vector>

#include "analysis/predict/peak_density.hpp"

namespace jobfit::predict {

// The cost of a kill beyond its wasted reservation, in memory held for the job's mean run time.
struct KillPenalty {
  Bytes per_kill;
  Bytes per_time_share;  // Of the run time that is lost.
};

// Selects the sequence of `candidates` that minimizes the expected reserved memory plus `penalty`,
// if each attempt runs for the job's whole time. It ends with the last candidate.
std::vector<CandidateRequest> optimize_retry_sequence(std::span<const CandidateRequest> candidates,
                                                      KillPenalty penalty);

}  // namespace jobfit::predict
