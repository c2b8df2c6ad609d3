#include "server/impact_route.hpp"

#include "render/report_impact.hpp"

namespace jobfit::server {

Result<std::string> serve_impact(const StoreReader::Source& source, const DashboardQuery& query) {
  constexpr size_t kMaxRowCount = 2000;
  return query_impact(source.engine, source.totals,
                      {query.jobs.scope, source.store_span, kMaxRowCount})
      .transform([](const Impact& impact) { return serialize_impact(impact, kMaxRowCount, -1); });
}

}  // namespace jobfit::server
