#pragma once

// Upgrades the job rows that an earlier release wrote to kDerivedVersion.

#include "store/history/attempts.hpp"
#include "store/history/table.hpp"

namespace jobfit {

// Rows of version 0 have no allocation, and no memory_core_count for "--mem-per-cpu".
void migrate_unversioned_row(JobRow& row);

// `directory` is a store's history, or a user's published copy.
Result<bool> has_outdated_jobs(const Path& directory);

// For readers, which change nothing: each outdated file reads as a migrated temporary copy.
StoredTable<JobRow> open_migrated_jobs(const Path& directory, OwnerPolicy owners);

// For the writer: replaces each outdated file.
Result<> migrate_jobs(const Path& directory, OwnerPolicy owners);

}  // namespace jobfit
