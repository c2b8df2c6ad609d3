#include "services/report/report.hpp"

#include "store/history/snapshot.hpp"

namespace jobfit {
namespace {

Result<Report> make_report_once(ResultCache& engine, const Path& store, const Config& config,
                                const ReportSpec& spec) {
  auto report = query_report(engine, load_saved_totals(engine, spec.scope, spec.by), spec);
  if (!report || spec.max_savings == 0) return report;
  Scope scope = spec.scope;
  if (report->savings_since) scope.since = report->savings_since;
  RequestAdvisor advisor(store, config);
  auto savings = find_savings_by_user(engine, scope, advisor, spec.max_savings);
  if (!savings) return propagate_error(savings);
  report->savings = std::move(*savings);
  return report;
}

}  // namespace

Result<ResultCache> open_report_engine(const Path& store, const Config& config) {
  auto engine = open_engine(store, config);
  if (!engine) return propagate_error(engine);
  const bool is_large = DailyTotalsCache::is_worth_saving(**engine);
  return ResultCache(std::move(*engine), is_large);
}

DailyTotalsCache load_saved_totals(ResultCache& engine, const Scope& scope, Grouping by) {
  DailyTotalsCache cache;
  using enum DailyTotalsCache::Storage;
  cache.load(engine.get_uncached_engine(), scope, by,
             DailyTotalsCache::is_worth_saving(engine, scope.since) ? files : existing_files);
  return cache;
}

HistoryAccess get_history_access(std::span<const AccessScope> scopes, std::string_view user) {
  return can_access_all_jobs(scopes, user) ? HistoryAccess::allowed : HistoryAccess::denied;
}

Result<Report> make_report(const Path& store, const Config& config, const ReportSpec& spec) {
  return retry_if_stale([&] {
    return open_report_engine(store, config).and_then([&](ResultCache engine) {
      return make_report_once(engine, store, config, spec);
    });
  });
}

Result<Breakdown> make_report_series(const Path& store, const Config& config,
                                     const ReportSpec& spec, const Report& report) {
  const Scope span{.since = report.since, .until = report.until};
  return retry_if_stale([&] {
    return open_report_engine(store, config).and_then([&](ResultCache engine) {
      return query_breakdown(engine, load_saved_totals(engine, spec.scope, Grouping::cluster),
                             {.scope = spec.scope, .store_span = span, .by = Grouping::cluster});
    });
  });
}

}  // namespace jobfit
