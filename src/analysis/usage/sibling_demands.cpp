#include "analysis/usage/sibling_demands.hpp"

#include "base/format.hpp"
#include "base/string_scanning.hpp"
#include "model/array_id.hpp"

namespace jobfit {
namespace {

// Empty for a job that has a request of its own.
std::string make_group_key(const JobRecord& record) {
  const JobAttempt& job = record.job;
  if (record.evidence.workflow_manager)
    return job.name.empty() ? "" : fmt("step {} {} {}", job.cluster, job.user, job.name);
  if (get_index_list(job.id).empty()) return "";
  return fmt("array {} {} {}", job.cluster, job.user, get_leading_digits(job.id));
}

}  // namespace

void SiblingDemands::add_attempt(const LoadedAttempt& attempt) {
  std::string key = make_group_key(attempt);
  if (key.empty()) return;
  Group& group = groups_[std::move(key)];
  const TerminationContext context = make_termination_context(attempt);
  merge_demand(group.demand, estimate_demand(context, classify_termination(context).verdict));
  ++group.task_count;
}

const DemandEstimate* SiblingDemands::find_demand(const JobRecord& record) const {
  const auto group = groups_.find(make_group_key(record));
  return group != groups_.end() && group->second.task_count > 1 ? &group->second.demand : nullptr;
}

}  // namespace jobfit
