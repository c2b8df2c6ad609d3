#include "services/jobs/group_collector.hpp"

#include "services/jobs/related_runs.hpp"

namespace jobfit {

void GroupCollector::add(const LoadedAttempt& attempt) {
  related_runs_.add_job(attempt.job);
  if (needs_related_runs(attempt)) {
    deferred_kills_.push_back(attempt);
  } else {
    grouper_.add_attempt(attempt);
  }
}

const JobGrouper& GroupCollector::finish(const Path& store) {
  const std::vector kills(
      std::from_range,
      deferred_kills_ | std::views::transform([](LoadedAttempt& kill) { return &kill; }));
  add_related_runs(kills, related_runs_, store);
  for (const LoadedAttempt& kill : deferred_kills_) grouper_.add_attempt(kill);
  return grouper_;
}

}  // namespace jobfit
