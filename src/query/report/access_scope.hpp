#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/config.hpp"
#include "query/report/organisation.hpp"

namespace jobfit {

// A set of jobs: those of `user`, and those in or below any of `units`.
struct AccessScope {
  std::string user;
  std::vector<std::string> units;
  std::shared_ptr<const Organisation> organisation;  // Required if `units` is not empty.

  bool allows_job(std::string_view job_user, std::string_view account,
                  std::string_view group) const;

  // The SQL equivalent of allows_job, over the columns of stored_jobs.
  std::string make_condition() const;
};

// Whether each of `scopes` allows every job of `user`, so that aggregates of them can be shown.
bool can_access_all_jobs(std::span<const AccessScope> scopes, std::string_view user);

// "Science/(others)" has the members of Science that are in none of its children, and "(others)"
// has those who are in no unit.
std::string make_others_unit(std::string_view parent);

// Whether `unit` is `ancestor` or one of its descendants.
bool is_within_unit(std::string_view unit, std::string_view ancestor);

// The units of each manager, from report.org and access.managers.
struct ManagerConfig {
  std::shared_ptr<const Organisation> organisation;  // Null if report.org is not set.
  std::map<std::string, std::vector<std::string>> units;

  static Result<ManagerConfig> load(const Config& config);
};

}  // namespace jobfit
