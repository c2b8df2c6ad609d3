#pragma once

// Lists the individual jobs of a scope, sorted by the engine.

#include "analysis/verdict/classification.hpp"
#include "query/report/job_order.hpp"
#include "query/report/report.hpp"
#include "store/history/key.hpp"

namespace jobfit {

// `failed` has the memory failures, the timeouts and the other failures, but no cancellation.
enum class JobSubset { killed, measured, failed };
constexpr auto get_enum_names(JobSubset) { return std::array{"killed", "measured", "failed"}; }

std::string make_subset_condition(JobSubset subset);

struct JobListSpec {
  Scope scope;
  std::string id;              // In any form that matches_job_id accepts.
  std::vector<JobKey> keys;    // If not empty, only the jobs that have one of them.
  std::string name_substring;  // Compared without regard to letter case.
  std::string host;
  std::optional<JobSubset> subset;
  JobOrdering ordering;
  JobCursor after;  // Unlike `offset`, it is unaffected by jobs that are added meanwhile.
  size_t offset = 0;
  size_t limit = 100;
  // The time of the store's last job, if known. It only makes a list of the latest jobs faster.
  std::optional<Timestamp> store_end;
};

struct ListedJob : JobRecord {
  Verdict verdict{};
  JobCursor cursor;
};

Result<std::vector<ListedJob>> list_jobs(Engine& engine, const JobListSpec& spec);

Result<bool> has_any_job(Engine& engine, const JobListSpec& spec);

struct JobListSummary {
  std::int64_t job_count = 0;
  std::int64_t preceding_count = 0;  // Those that `after` and `offset` skip.
  std::optional<Timestamp> first_seen;
  std::optional<Timestamp> last_seen;
};

Result<JobListSummary> summarize_job_list(Engine& engine, const JobListSpec& spec);

// The records that have any of `keys`, with their evidence.
Result<std::vector<JobRecord>> find_records(Engine& engine, const Scope& scope,
                                            std::span<const JobKey> keys);

}  // namespace jobfit
