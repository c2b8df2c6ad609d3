#pragma once

#include "analysis/lint/lint.hpp"

namespace jobfit {

// Loads the site data and the prediction that lint rules use. May refresh the node size cache.
LintFacts collect_lint_facts(const Submission& submission, const Config& config,
                             bool with_history = true);

// Atomically replaces `submission.file`, following symlinks and preserving permissions. Fails if
// the file has changed since it was read.
Result<> replace_script(const Submission& submission, std::string_view text);

}  // namespace jobfit
