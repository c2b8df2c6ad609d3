#pragma once

#include "analysis/backtest/resource_backtest.hpp"
#include "base/file.hpp"
#include "render/table.hpp"

namespace jobfit {

// The metrics for cores and time: one row, or on a terminal a paragraph for each that has any.
void print_resource_backtest(const predict::ResourceBacktestMetrics& metrics, Format format);

// Writes CSV with each job's ID, its estimate and its suggested limit, in seconds.
Result<> write_time_plan(const std::string& path, const predict::ResourceBacktestResult& result);

}  // namespace jobfit
