#pragma once

// A discrete-event simulation of a cluster's queue. docs/backtest.md describes the model.

#include <functional>

#include "analysis/simulate/request_sizer.hpp"

namespace jobfit::simulate {

struct SimulationOptions {
  std::span<const NodeType> node_types;  // Replaces those of the workload, with other counts.
  // Stops the simulation once the total delay exceeds this. `for_memory` is then not computed.
  std::optional<Seconds> max_total_delay;
  // Called at the end of each attempt, with the indices of its nodes.
  std::function<void(const Attempt&, std::span<const int>)> on_attempt;
};

// The time that the measured jobs' attempts spent waiting.
struct QueueDelay {
  Seconds total{};
  Seconds for_memory{};  // While the first waiting job had enough free cores, but not memory.
};

// Absent if max_total_delay is exceeded, or if a job does not fit options.node_types.
std::optional<QueueDelay> simulate_queue(const Workload& workload, RequestSizer& sizer,
                                         const SimulationOptions& options);

}  // namespace jobfit::simulate
