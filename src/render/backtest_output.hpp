#pragma once

#include "render/resource_backtest_output.hpp"
#include "render/table.hpp"
#include "services/jobs/backtest.hpp"

namespace jobfit {

// On a terminal: the totals, the simulated queue, the worst groups and the verdict. As JSON or CSV:
// a row for each group or, without groups, one row with all other values.
void print_backtest(const BacktestResult& result,
                    const predict::ResourceBacktestMetrics& resource_metrics,
                    const BacktestSettings& settings, Format format);

// Write the CSV files of --plan and --schedule.
Result<> write_plan(const Path& path, const BacktestResult& result, bool is_limit_kept);
Result<> write_schedule(const Path& path, const BacktestResult& result);

// One line without a newline.
std::string format_backtest_progress(const BacktestProgress& progress);

}  // namespace jobfit
