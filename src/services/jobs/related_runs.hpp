#pragma once

#include <deque>

#include "analysis/verdict/related_runs.hpp"
#include "base/file.hpp"
#include "model/measurement_aggregation.hpp"

namespace jobfit {

// Whether `attempt` is a kill whose verdict depends on related runs, of which it has no summary.
bool needs_related_runs(const LoadedAttempt& attempt);

// Summarises the related runs of each of `kills`, from those in `index` and those in the store.
void add_related_runs(std::span<LoadedAttempt* const> kills, RelatedRunIndex& index,
                      const Path& store);

}  // namespace jobfit
