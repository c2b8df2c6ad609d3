#include "services/report/impact.hpp"

#include "services/report/report.hpp"
#include "store/history/snapshot.hpp"

namespace jobfit {

Result<Impact> make_impact_report(const Path& store, const Config& config, const Scope& scope) {
  return retry_if_stale([&] {
    return open_report_engine(store, config).and_then([&](ResultCache engine) {
      const DailyTotalsCache cache = load_saved_totals(engine, scope, Grouping::user);
      return cache.query_time_span(engine, {}).and_then([&](const Scope& store_span) {
        return query_impact(engine, cache, {scope, store_span});
      });
    });
  });
}

}  // namespace jobfit
