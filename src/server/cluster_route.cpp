#include "server/cluster_route.hpp"

#include "render/cluster_output.hpp"

namespace jobfit::server {

std::string serve_cluster_report(ClusterMonitor& monitor, const DashboardQuery& query) {
  constexpr Seconds kTimeout{0.15};  // The response then omits a slow source, and has `is_pending`.
  const ClusterFilter filter{query.jobs.scope, query.jobs.host, query.issue};
  return serialize_cluster_report(monitor.make_report(filter, kTimeout), query.jobs.limit, -1);
}

}  // namespace jobfit::server
