#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/time.hpp"
#include "model/resource_issue.hpp"

namespace jobfit {

struct ResourceReason {
  ResourceIssue issue{};
  std::string text;  // Sentences.
};

// The recommended changes to a job's resources other than memory. An absent value is kept.
struct ResourceChanges {
  std::optional<int> cores;
  std::optional<Seconds> time_limit;
  // One for each change, and for each issue that no change can fix.
  std::vector<ResourceReason> reasons;
  // The one block to paste, memory first. It replaces Recommendation::directive, which assumes the
  // current core count. Empty if nothing changes, memory included, or if the scheduler is unknown.
  std::vector<std::string> directives;

  bool has_change() const { return cores || time_limit; }
};

}  // namespace jobfit
