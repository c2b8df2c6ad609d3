#pragma once

// Sizes the cores and time of a job whose script is unknown, and writes its block of directives.

#include "analysis/sizing/recommendation.hpp"
#include "analysis/sizing/resource_changes.hpp"

namespace jobfit {

struct RecordSizingInput {
  const JobAttempt& job;
  const Evidence& evidence;
  const NodeSizes& nodes;
  ResourceDemand demand;
  // After add_directive. Null if the job's memory usage is unknown.
  const Recommendation* memory = nullptr;
  // If false, the block has a line for memory only if a new core count could change the total.
  bool has_memory_change = true;
};

ResourceChanges recommend_record_changes(const RecordSizingInput& input, const Config& config);

// Sets the directive of `recommendation`, for the workflow manager or the scheduler of `record`.
void add_record_directive(Recommendation& recommendation, const JobRecord& record,
                          const Config& config);

}  // namespace jobfit
