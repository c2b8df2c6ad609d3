#pragma once

// Aggregates in the JSON types of web/src/types.ts, for the server and for `report --html`.

#include "query/report/breakdown.hpp"
#include "render/report_output.hpp"
#include "server/store_reader.hpp"

namespace jobfit::server {

Result<std::string> query_rollup_json(Engine& engine, const DailyTotalsCache& cache,
                                      const BreakdownSpec& spec, const Config& config);

// The changes of the few users who could free the most memory, then a few to cores and time.
Result<std::string> query_savings_json(const StoreReader::Source& source, Scope scope,
                                       const Path& store, const Config& config);

// A standalone page with the totals, rows and changes of `view`, and a chart.
Result<std::string> render_report_html(const Path& store, const ReportView& view);

}  // namespace jobfit::server
