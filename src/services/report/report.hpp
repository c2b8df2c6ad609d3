#pragma once

#include "query/report/breakdown.hpp"
#include "query/result_cache.hpp"
#include "services/report/saving_search.hpp"

namespace jobfit {

// A prediction uses all jobs of `user`, so `scopes` must admit all of them.
HistoryAccess get_history_access(std::span<const AccessScope> scopes, std::string_view user);

// open_engine, whose results are saved if the store is large.
Result<ResultCache> open_report_engine(const Path& store, const Config& config);

// Empty if the store is so small that a scan is faster.
DailyTotalsCache load_saved_totals(ResultCache& engine, const Scope& scope, Grouping by);

Result<Report> make_report(const Path& store, const Config& config, const ReportSpec& spec);

// The time series of `report`, which make_report made for `spec`.
Result<Breakdown> make_report_series(const Path& store, const Config& config,
                                     const ReportSpec& spec, const Report& report);

}  // namespace jobfit
