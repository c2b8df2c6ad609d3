#pragma once

// One pass over the jobs of one user.

#include "services/resize/change_executor.hpp"
#include "services/resize/resizer.hpp"

namespace jobfit {

struct UserPassContext {
  const ResizeSettings& settings;
  const QueueQuery& queue;  // Selects the user.
  const HookPolicy& policy;
  const NodeSizes& nodes;
  const Config& config;
  const Path& store;
  const Spool& spool;  // Of the effective user.
  ResizeState& state;
};

// `jobs` is all of the user's queue. Unless it is a dry run, the caller holds the log's lock.
void resize_user_jobs(const UserPassContext& context, std::span<const QueuedJob> jobs,
                      PassSummary& summary);

}  // namespace jobfit
