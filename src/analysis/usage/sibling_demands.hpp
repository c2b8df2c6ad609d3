#pragma once

#include <string>
#include <unordered_map>

#include "analysis/usage/demand.hpp"

namespace jobfit {

// The merged demand of each array and each workflow step, whose tasks share one request.
class SiblingDemands {
 public:
  void add_attempt(const LoadedAttempt& attempt);

  // Null unless several tasks of the array or step of `record` were added.
  const DemandEstimate* find_demand(const JobRecord& record) const;

 private:
  struct Group {
    DemandEstimate demand;
    int task_count = 0;
  };

  std::unordered_map<std::string, Group> groups_;
};

}  // namespace jobfit
