#pragma once

#include "query/report/failure_groups.hpp"
#include "services/jobs/stored_job.hpp"

namespace jobfit {

inline constexpr int kDefaultFailureCount = 10;

struct ExplainedFailure {
  FailureGroup group;
  Explanation explanation;  // Of `group.latest`.
};

// list_failure_groups, with what `why` says of each group's latest attempt.
Result<std::vector<ExplainedFailure>> explain_recent_failures(Engine& engine, const Scope& scope,
                                                              size_t max_count, const Path& store,
                                                              const Config& config);

}  // namespace jobfit
