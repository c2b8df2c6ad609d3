#pragma once

#include <mutex>

#include "query/report/access_scope.hpp"
#include "services/jobs/backtest.hpp"
#include "services/live/polled_value.hpp"
#include "store/history/version.hpp"

namespace jobfit::server {

struct DashboardBacktest;

// Backtests of the store's recent jobs. One takes many seconds, so it runs in the background, once
// for all viewers. Thread-safe.
class BacktestCache {
 public:
  BacktestCache(Path store, const Config& config, StoreVersionMonitor& versions);

  // The latest results for the jobs in `scopes`. Starts a new backtest unless they are for
  // `version` of the store. `policy` and `is_limit_kept` default to the site's settings.
  Result<std::string> get_json(std::string_view version, std::optional<predict::Policy> policy,
                               std::optional<bool> is_limit_kept,
                               std::span<const AccessScope> scopes);

 private:
  struct Run {
    std::string version;  // Of the store.
    std::chrono::steady_clock::time_point cooldown_end;
    Result<std::shared_ptr<const DashboardBacktest>> backtest;
  };

  Run run_backtest(predict::Policy policy);

  Path store_;
  const Config& config_;
  StoreVersionMonitor& versions_;
  HookPolicy site_policy_;
  std::mutex run_mutex_;  // Only one backtest is in memory at a time.
  std::map<predict::Policy, PolledValue<Run>> runs_;
};

}  // namespace jobfit::server
