#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/time.hpp"
#include "query/report/access_scope.hpp"

namespace jobfit {

// The values of a job that the filters of a Scope compare.
struct JobLabels {
  std::string_view user;
  std::string_view account;
  std::string_view group;
  std::string_view queue;
  std::string_view cluster;
  std::string_view name;
};

// Selects jobs. An empty member matches every job. A list has the jobs that ended from `since` to
// `until`. Totals count those jobs, and the hours that any job ran between these times.
struct Scope {
  std::optional<Timestamp> since;  // Inclusive.
  std::optional<Timestamp> until;  // Exclusive.
  std::string user;
  std::string group;
  std::string account;
  std::string queue;
  std::string cluster;
  std::string name;
  std::vector<AccessScope> access_scopes;  // Each must allow the job.

  // Applies every member except `since` and `until`.
  bool allows_job(const JobLabels& job) const;
};

// The SQL equivalent of Scope::allows_job, which also selects jobs by the time of their end.
std::string make_scope_condition(const Scope& scope);

// Whether `scope` selects by anything but time.
bool has_filter(const Scope& scope);

// The user who owns every job of `scope`. Empty if it can select the jobs of several.
std::string_view find_single_user(const Scope& scope);

}  // namespace jobfit
