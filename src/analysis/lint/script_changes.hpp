#pragma once

// Sizes the cores and time of a job whose script is known, and writes its block of directives.

#include "analysis/lint/lint_context.hpp"
#include "analysis/sizing/resource_changes.hpp"

namespace jobfit {

struct ScriptChanges {
  ResourceChanges changes;
  // The script with the new cores and the memory that goes with them; empty if cores are kept.
  std::string resized_script;
  std::optional<OptionChange> time_change;  // Its directive is the last one.
};

// `memory` is the recommended memory for the script's current cores. If it is null, the job keeps
// its current total.
ScriptChanges recommend_script_changes(const LintContext& context,
                                       const predict::Prediction& prediction,
                                       const MemoryRequest* memory);

}  // namespace jobfit
