#pragma once

// The last step of recommend_resources.

#include "analysis/sizing/recommendation.hpp"

namespace jobfit {

struct NodeFitOptions {
  int cores = 1;      // Requested, on all nodes.
  Bytes min_request;  // Headroom above this may be trimmed.
  bool follows_kill = false;
  // With SizingInput::must_fit: capping at the largest node does not go below this size.
  std::optional<Bytes> min_capped_request;
};

// Trims the request if at least 1.5 times as many nodes can then run the job, and sets
// fitting_node_count and fit_description. `nodes` must not be empty.
void fit_to_nodes(Recommendation& recommendation, const NodeSizes& nodes,
                  const NodeFitOptions& options);

}  // namespace jobfit
