#pragma once

// The part of aggregate_measurements that handles the records of node agents.

#include "model/measurement_aggregation.hpp"

namespace jobfit {

// Merges the records of one job on one host from before and after a restart of the agent.
std::vector<Measurement> merge_across_restarts(std::span<const Measurement> records);

// The agent and `run` measure the same processes. `run` is more accurate and has the exit status,
// but may cover only a part of the job.
AggregatedMeasurement merge_agent_and_wrapper(AggregatedMeasurement agent,
                                              AggregatedMeasurement wrapper);

}  // namespace jobfit
