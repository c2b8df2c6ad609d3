#pragma once

// A finished record stays in the spool for an hour after it is stored. This cache identifies those
// files, so that readers need not decode them again. A file that it lacks is merely read.

#include <map>
#include <vector>

#include "store/history/spool_reader.hpp"

namespace jobfit {

using FingerprintsByOwner = std::map<uid_t, std::vector<FileFingerprint>>;

// Call only after the records of `fingerprints` are in history and in the published copies.
void save_stored_spool_index(const StoreLayout& store, const FingerprintsByOwner& fingerprints);

// Sorted. Call before opening the tables in `directory`, which then have these records.
std::vector<FileFingerprint> load_stored_spool_index(const Path& directory);

// For a store that has lost rows.
void remove_stored_spool_index(const StoreLayout& store);

}  // namespace jobfit
