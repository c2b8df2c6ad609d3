#pragma once

#include "query/report/report.hpp"

namespace jobfit {

// Sentences about the idle cores, overused cores, timeouts, hung jobs and unused time limits in
// `usage`. Empty if it has none.
std::vector<std::string> describe_resource_usage(const UsageTotals& usage);

// The lines to paste for `saving` or, if the scheduler is unknown, its memory request.
std::vector<std::string> list_saving_directives(const Saving& saving, const Config& config);

}  // namespace jobfit
