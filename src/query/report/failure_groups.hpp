#pragma once

#include "query/report/job_list.hpp"

namespace jobfit {

// The failed attempts that share a user, a cluster, a job name and a verdict.
struct FailureGroup {
  ListedJob latest;
  std::int64_t attempt_count = 0;
  bool has_later_success =
      false;  // A job of that name started after `latest` ended, and completed.
};

// Returns at most `max_count` groups of the jobs in `scope`: memory failures and timeouts, which
// have advice, and then the others. Within each, the latest come first.
Result<std::vector<FailureGroup>> list_failure_groups(Engine& engine, const Scope& scope,
                                                      size_t max_count);

}  // namespace jobfit
