#pragma once

#include "services/jobs/job_loader.hpp"

namespace jobfit {

// Gives each of `loaded.outputs` to the attempt that it belongs to, or else makes it an attempt.
void join_unattributed_outputs(LoadResult& loaded);

// Of the `attempts` whose name matches the shell pattern `name`: the latest failure, else the
// latest of any kind. Null if none matches.
LoadedAttempt* select_latest_failure(std::deque<LoadedAttempt>& attempts, const std::string& name);

}  // namespace jobfit
