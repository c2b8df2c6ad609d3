#pragma once

// The one sizing function for cores and time. Every count and limit that jobfit prints comes from
// here.

#include "analysis/sizing/node_sizes.hpp"
#include "analysis/sizing/resource_changes.hpp"
#include "analysis/usage/resource_demand.hpp"

namespace jobfit {

// A time limit is lowered only on the evidence of this many completed runs.
inline constexpr int kMinTimeSampleCount = 3;

struct ResourceSizingInput {
  const JobAttempt& job;   // Only its requests and its allocation are read.
  const NodeSizes& nodes;  // Of the whole cluster.
  ResourceDemand demand;
  int min_cores = 1;
  std::string min_cores_reason;  // A clause, if `min_cores` is above 1.
  std::string core_blocker;      // A clause that says why the core count cannot be changed.
  bool is_time_limit_fixed = false;
};

// Leaves ResourceChanges::directives empty.
ResourceChanges recommend_resource_changes(const ResourceSizingInput& input);

// The time limit for runs like those of `demand`, once they take `slowdown` times as long. Absent
// without a timeout or kMinTimeSampleCount completed runs.
std::optional<Seconds> compute_sufficient_time(const ResourceDemand& demand, double slowdown = 1);

// "Ask for 1 core and a time limit of 02:00:00.", and then the reasons. Empty without any.
std::string describe_changes(const ResourceChanges& changes);

}  // namespace jobfit
