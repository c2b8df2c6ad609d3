#pragma once

// Caches the cluster's node sizes in a file, so that interactive commands do not query for them.

#include "analysis/sizing/node_sizes.hpp"
#include "base/config.hpp"
#include "model/job_attempt.hpp"

namespace jobfit {

struct CachedNodeSizes {
  NodeSizes sizes;
  bool is_fresh = false;
};

// `nodes.sizes` if it is set, otherwise the cached sizes. Only an invalid `nodes.sizes` fails: a
// missing, corrupt or incompatible cache reads as empty.
Result<CachedNodeSizes> read_node_sizes(std::optional<Scheduler> scheduler, const Config& config);

// Empty `sizes` record a failed scheduler query, which is then not repeated for an hour.
Result<> write_node_sizes(Scheduler scheduler, const NodeSizes& sizes, const Config& config);

}  // namespace jobfit
