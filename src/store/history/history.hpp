#pragma once

// Reads the jobs that the current user may see: the stored rows, overlaid with that user's spooled
// records. Reading takes no lock, does not modify the store, and does not load DuckDB.

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "analysis/usage/demand.hpp"
#include "base/file.hpp"
#include "model/job_record.hpp"
#include "model/measurement.hpp"
#include "store/history/key.hpp"

namespace jobfit {

// An empty field matches every job. `since` and `until` apply to a job's end time or, without one,
// to its latest known time.
struct HistoryFilter {
  std::string user;
  std::string name;
  std::optional<Timestamp> since;  // Inclusive.
  std::optional<Timestamp> until;  // Exclusive.
};

// One attempt of one job.
struct StoredJob : JobRecord {
  DemandEstimate demand;
  std::vector<Measurement> measurements;  // Not set by for_each_stored_job.
};

LoadedAttempt make_loaded_attempt(StoredJob stored);

// The latest `limit` attempts that match `filter`, oldest first. A missing store has none.
Result<std::vector<StoredJob>> find_jobs(const Path& store, const HistoryFilter& filter,
                                         size_t limit = SIZE_MAX);

// The attempts that any of `ids` names, in one scan: in the order of `ids`, and then oldest first.
Result<std::vector<StoredJob>> find_jobs_by_id(const Path& store, std::span<const std::string> ids);

// The attempts that have any of `keys`, in order of key. Decodes each row group at most once.
Result<std::vector<StoredJob>> find_jobs_by_key(const Path& store, const std::set<JobKey>& keys);

enum class JobOrder { submit, end };  // A job without that time uses its nearest one.

// Calls `on_job` for every attempt that matches `filter`, sorted by `order`, in bounded memory.
Result<> for_each_stored_job(const Path& store, const HistoryFilter& filter, JobOrder order,
                             std::function_ref<void(const StoredJob&)> on_job);

}  // namespace jobfit
