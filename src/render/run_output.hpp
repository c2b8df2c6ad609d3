#pragma once

#include <string>

#include "render/terminal.hpp"
#include "services/wrapper/run_explanation.hpp"

namespace jobfit {

std::string format_run_summary(const Stream& stream, const RunReport& report,
                               const Explanation& explanation);

// This wrapper's record, plus the findings, the recommendation and the total of all ranks.
std::string serialize_run(const RunReport& report, const Explanation& explanation);

}  // namespace jobfit
