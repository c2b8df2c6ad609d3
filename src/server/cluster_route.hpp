#pragma once

#include "server/request_parameters.hpp"
#include "services/live/cluster_monitor.hpp"

namespace jobfit::server {

// The response to /api/now.
std::string serve_cluster_report(ClusterMonitor& monitor, const DashboardQuery& query);

}  // namespace jobfit::server
