#pragma once

#include "analysis/usage/job_groups.hpp"
#include "analysis/verdict/related_runs.hpp"
#include "base/file.hpp"

namespace jobfit {

// Groups a stream of attempts. Defers to `finish` the kills whose verdict needs related runs.
class GroupCollector {
 public:
  void add(const LoadedAttempt& attempt);

  // Call once, after the last `add`.
  const JobGrouper& finish(const Path& store);

 private:
  JobGrouper grouper_;
  RelatedRunIndex related_runs_;
  std::vector<LoadedAttempt> deferred_kills_;
};

}  // namespace jobfit
