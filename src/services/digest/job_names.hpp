#pragma once

// Groups a period's runs by the names that a mail shows.

#include <set>

#include "query/report/run_samples.hpp"
#include "query/report/savings.hpp"

namespace jobfit {

// One user's runs of a name, on any cores and nodes. It has several name patterns if a reader could
// not tell their labels apart.
struct JobName {
  std::string user;
  std::string label;  // Empty for jobs without a name.
  std::set<std::int64_t> patterns;
  std::vector<SavingCandidate> candidates;
  std::vector<RunSample> samples;

  std::int64_t count_kills() const;
  std::optional<Timestamp> find_last_kill_time() const;
  double sum_max_freed_gib_hours() const;
  double sum_issue_core_hours() const;
  bool is_allowed_by(const AccessScope& access) const;
};

// The names of each user.
using JobNames = std::map<std::string, std::vector<JobName>>;

JobNames group_by_name(std::vector<SavingCandidate> candidates, std::vector<RunSample> samples);

}  // namespace jobfit
