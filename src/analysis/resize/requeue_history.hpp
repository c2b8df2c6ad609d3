#pragma once

// What the logged changes of one job, oldest first, show of its requeues.

#include <algorithm>
#include <span>

#include "analysis/sizing/retry.hpp"
#include "model/request_change.hpp"

namespace jobfit {

using JobChanges = std::span<const RequestChange* const>;

// Whether the attempt that began at `start` was requeued. Without `start`, whether any was.
inline bool was_requeued(JobChanges changes, std::optional<Timestamp> start = std::nullopt) {
  return std::ranges::any_of(changes, [&](const RequestChange* change) {
    return change->kind == ChangeKind::requeue && change->killed_start >= start;
  });
}

// `state` after the requeues among `changes`.
inline RetryState apply_requeues(RetryState state, JobChanges changes) {
  for (const RequestChange* change : changes) {
    if (change->kind != ChangeKind::requeue) continue;
    state.memory_request = {change->request, change->limit.value_or(change->request)};
    ++state.retry_count;
    state.miscount_count += change->request == change->previous_request ? 1 : 0;
  }
  return state;
}

}  // namespace jobfit
