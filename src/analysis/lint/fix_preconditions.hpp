#pragma once

// Conditions under which a mistake has only one possible meaning, so that `--fix` may edit it.

#include "analysis/lint/lint_context.hpp"

namespace jobfit {

// Whether a script without a #! line has the syntax of another language, or names an interpreter
// in a malformed #! line.
bool may_need_other_interpreter(const LintContext& context);

// The number of the first line that does work, branches or starts another script; INT_MAX if there
// is none. A directive after it may be meant for only a part of the script, or be disabled.
int find_setup_end(const LintContext& context);

// Whether `word` is a typing error for the directive prefix `name`. An added or replaced character
// may disable the line on purpose (#xSBATCH), or address another scheduler (#MSUB).
bool is_prefix_misspelling(std::string_view word, std::string_view name);

// Removes the edits that activate an ignored directive or an unknown option, if the result would
// have options that contradict each other.
void remove_conflicting_edits(LintContext& context);

}  // namespace jobfit
