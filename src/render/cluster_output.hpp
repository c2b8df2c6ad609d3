#pragma once

#include "render/live_screen.hpp"
#include "services/live/cluster_monitor.hpp"

namespace jobfit {

// Shortens the tables to fit `height`, unless it is SIZE_MAX.
ScreenLines render_cluster_screen(const ClusterReport& report, size_t width, size_t height);

// Lists the first `max_row_count` jobs and nodes. `indent` is as in serialize_json.
std::string serialize_cluster_report(const ClusterReport& report, size_t max_row_count, int indent);

}  // namespace jobfit
