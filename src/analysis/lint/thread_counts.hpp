#pragma once

#include "analysis/lint/lint_context.hpp"

namespace jobfit {

struct CoreLowerBound {
  int cores = 1;
  std::string reason;  // A clause; empty if `cores` is 1.
};

// The cores that the script's tasks and its fixed counts of threads and ranks need.
CoreLowerBound compute_core_lower_bound(const LintContext& context);

}  // namespace jobfit
