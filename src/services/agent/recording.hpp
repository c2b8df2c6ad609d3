#pragma once

// The memory guard's host snapshots as JSON Lines, for replay under another policy.

#include "analysis/guard/victim_selection.hpp"

namespace jobfit {

std::string encode_snapshot(Instant time, const HostSnapshot& host);

struct ReplayedAction {
  JobHostUsage job;
  GuardAction action;
};

// Returns the jobs that `policy` would have terminated. Their memory counts as free afterwards.
Result<std::vector<ReplayedAction>> replay_recording(const Path& recording,
                                                     const MemoryPolicy& policy);

}  // namespace jobfit
