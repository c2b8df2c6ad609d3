#pragma once

// Filtering and sorting a list of jobs.

#include <optional>
#include <string>
#include <vector>

#include "model/job_attempt.hpp"
#include "model/measurement_aggregation.hpp"

namespace jobfit {

// An empty member matches every job.
struct JobFilter {
  std::vector<State> states;
  std::string id;  // A job, or an array.
  std::string user;
  std::string name;  // A shell pattern.
  std::optional<Timestamp> since;

  bool accepts_job(const JobAttempt& job) const;
};

enum class SortKey { peak, request, waste, efficiency, cpu, elapsed, start };
constexpr auto get_enum_names(SortKey) {
  return std::array{"peak", "request", "waste", "efficiency", "cpu", "elapsed", "start"};
}

// Sort by this value in descending order to list the largest, least efficient or latest job first.
// Absent if `attempt` lacks the metric, which sorts last.
std::optional<double> compute_sort_value(SortKey key, const LoadedAttempt& attempt);

}  // namespace jobfit
