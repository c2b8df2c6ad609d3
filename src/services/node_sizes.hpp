#pragma once

#include "analysis/sizing/node_sizes.hpp"
#include "base/config.hpp"
#include "model/job_attempt.hpp"

namespace jobfit {

// For the commands that give advice. Also rejects an invalid `nodes.sizes`, for which the functions
// below return no nodes.
Result<Config> load_validated_config();

// Reads only the configuration and the cache, for `run` and the hooks, which must never block.
NodeSizes get_cached_node_sizes(std::optional<Scheduler> scheduler, const Config& config);

// Like get_cached_node_sizes, but first refreshes a stale cache if `scheduler` is the local one.
NodeSizes get_current_node_sizes(std::optional<Scheduler> scheduler, const Config& config);

}  // namespace jobfit
