#pragma once

#include "analysis/lint/lint_context.hpp"

namespace jobfit {

void check_measurement(LintContext& context);

}  // namespace jobfit
