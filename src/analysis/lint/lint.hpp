#pragma once

// The lint rules, as one pure function for `lint`, `submit` and the hooks.

#include <string>
#include <vector>

#include "analysis/predict/predict.hpp"
#include "analysis/sizing/node_sizes.hpp"
#include "schedulers/diagnostics.hpp"
#include "schedulers/rewrite.hpp"

namespace jobfit {

// The inputs of the rules other than the submission. Each may be left empty.
struct LintFacts {
  NodeSizes nodes;
  std::optional<predict::Prediction> prediction;
  bool command_has_directives = false;  // The command of `bsub COMMAND` is itself a job script.
};

// Returns diagnostics in line order. Omits those that `lint.ignore` or a comment suppresses, unless
// `lint.refuse` lists them. Skips the script rules if there are only options, as in some hooks.
std::vector<Diagnostic> lint_submission(const Submission& submission, const LintFacts& facts,
                                        const Config& config);

// Fails if `lint.ignore` or `lint.refuse` names a rule that does not exist.
Result<> check_lint_settings(const Config& config);

struct FixedScript {
  std::string text;
  std::vector<std::string> codes;  // Of the rules whose fixes were applied.
};

// Applies the automatic fixes repeatedly, until none remains.
FixedScript fix_script(const Submission& submission, const LintFacts& facts,
                       const Environment& environment, const Config& config);

}  // namespace jobfit
