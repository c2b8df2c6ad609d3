#pragma once

// Converts records to rows, with exactly one row for each attempt of a job. All rows and records
// passed to one call share a key. These functions do no I/O.

#include <vector>

#include "model/attempt_matching.hpp"
#include "store/history/rows.hpp"
#include "store/layout.hpp"

namespace jobfit {

// Brings `record` into its stored form, and returns its key.
JobKey normalize_record(JobRecord& record);

JobRow make_row(JobRecord&& record);

inline OwnerPolicy get_owner_policy(const StoreLayout& store) {
  return store.is_shared() ? OwnerPolicy::must_match : OwnerPolicy::may_differ;
}

// Merges a scheduler's record or a hook's note into the row of its attempt, or adds a row.
void merge_row(std::vector<JobRow>& rows, JobRow&& incoming, OwnerPolicy owners);

// Attaches `measurements`, which are all that have the key of `rows`, to their attempts. Adds a row
// for each attempt that only they describe, and sets the derived fields of every row. The result
// does not depend on the order in which records arrived. Returns the measurements of each row, or
// an empty vector if `measurements` is empty. `current_time` decides whether a run is abandoned.
std::vector<std::vector<Measurement>> complete_rows(std::vector<JobRow>& rows,
                                                    std::vector<Measurement> measurements,
                                                    OwnerPolicy owners, Instant current_time);

}  // namespace jobfit
