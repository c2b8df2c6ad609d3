#pragma once

// What the started jobs of one user have shown.

#include <map>
#include <set>

#include "analysis/explain/explanation.hpp"
#include "schedulers/queue.hpp"
#include "services/jobs/job_loader.hpp"

namespace jobfit {

// The latest attempt of a job or an array element that has started.
struct Sibling {
  LoadedAttempt attempt;
  Explanation explanation;
  bool is_limit_below_request = false;

  // A script that continued after a kill and then completed does not count.
  bool is_killed() const {
    return attempt.job.state != State::completed && is_limit_kill(explanation.verdict);
  }
};

using SiblingsById = std::map<std::string, Sibling, std::less<>>;

struct SiblingQuery {
  QueueQuery queue;
  std::set<std::string> numbers;   // Of jobs and arrays.
  std::optional<Timestamp> since;  // Also selects all of the current user's jobs since this time.
  std::optional<std::string> store;
};

// The keys are IDs without a server's name. A job that the scheduler has no record of is absent.
SiblingsById load_siblings(const SiblingQuery& query, const Config& config);

}  // namespace jobfit
