#pragma once

#include "query/engine.hpp"
#include "query/report/report.hpp"

namespace jobfit {

// A job, and the most severe action that a node's guard took on it.
struct GuardedJob {
  std::string id;
  std::string name;
  std::string user;
  std::optional<Timestamp> start;
  std::optional<Timestamp> last_seen;
  std::string host;
  std::string action;
  std::string evidence;
  std::string cluster;
};

// Returns at most `max_count` jobs, latest first.
Result<std::vector<GuardedJob>> list_guarded_jobs(Engine& engine, const Scope& scope,
                                                  size_t max_count);

}  // namespace jobfit
