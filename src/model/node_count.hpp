#pragma once

#include <algorithm>

#include "model/job_attempt.hpp"

namespace jobfit {

// The number of nodes that share the job's totals: 1 if its record gives none.
inline int get_node_count(const JobAttempt& job) { return std::max(job.nodes.value_or(1), 1); }

}  // namespace jobfit
