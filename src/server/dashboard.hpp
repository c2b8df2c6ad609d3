#pragma once

#include "server/backtest_cache.hpp"
#include "server/request_parameters.hpp"
#include "server/store_reader.hpp"
#include "services/live/cluster_monitor.hpp"

namespace jobfit::server {

// The page and its routes, which docs/dashboard.md lists.
class Dashboard {
 public:
  Dashboard(Path store, const Config& config, AccessControl access);

  // Thread-safe.
  Response handle_request(const Request& request);

 private:
  void warm_up_site_pages();
  std::string serialize_site(const Viewer& viewer, std::string_view version) const;
  // Empty if `path` is not a route.
  StoreReader::Handler find_handler(std::string_view path, const DashboardQuery& query);

  Path store_;
  const Config& config_;
  AccessControl access_;
  StoreVersionMonitor versions_{store_};
  StoreReader reader_;
  BacktestCache backtests_{store_, config_, versions_};
  ClusterMonitor cluster_{store_, config_};
};

}  // namespace jobfit::server
