#pragma once

#include "analysis/sizing/workflow_settings.hpp"
#include "services/jobs/suggest.hpp"

namespace jobfit {

struct WorkflowSuggestion {
  std::vector<StepSettings> steps;    // Sorted by name, and not empty.
  std::vector<std::string> warnings;  // One for each skipped step.
};

// `query.subject` is the name prefix of the pipeline's jobs, or a file or directory of its tasks.
Result<WorkflowSuggestion> suggest_workflow(const SuggestQuery& query, WorkflowManager manager,
                                            const Config& config);

}  // namespace jobfit
