#pragma once

#include "query/report/report.hpp"

namespace jobfit {

// The sentences about GPUs in a report or a mail. Empty if no job had one.
std::string describe_gpu_usage(const UsageTotals& usage);

}  // namespace jobfit
