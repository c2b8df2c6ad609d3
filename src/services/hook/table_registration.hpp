#pragma once

// The store records where its owner last wrote the hook's tables, so that ingests update them.

#include "base/config.hpp"
#include "model/job_attempt.hpp"

namespace jobfit {

// Does nothing unless the current user owns `store`.
Result<> register_hook_table(Scheduler scheduler, const Path& store, const Path& output_directory);

// Does nothing if no directory is registered, or if it has been removed.
Result<> update_registered_hook_table(const Path& store, const Config& config);

}  // namespace jobfit
