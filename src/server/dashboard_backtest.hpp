#pragma once

// The Predictor page's backtest: the result of `jobfit backtest` in both modes of take-over.

#include "query/report/access_scope.hpp"
#include "query/report/breakdown.hpp"
#include "services/jobs/backtest.hpp"
#include "services/jobs/recent_backtest.hpp"

namespace jobfit::server {

// Each array of two is indexed by HookPolicy::is_limit_kept.
struct DashboardBacktest {
  // The jobs of one owner that ended in one period.
  struct Group {
    std::optional<size_t> period;
    std::array<simulate::PlanScore, 2> scores;
  };

  std::optional<RecentBacktestRange> range;  // Absent if no job has finished.
  Calendar calendar;
  std::array<bool, 2> has_kills{};  // As in BacktestResult.
  // By user, account and group, so that they can be filtered for each viewer.
  std::map<std::array<std::string, 3>, std::vector<Group>> groups_by_owner;

  // For the viewers of all jobs: each result of serialize_replay, and the queues and verdicts.
  std::array<std::string, 2> replay_json;
  std::string take_over_json = "null";
};

Result<DashboardBacktest> run_dashboard_backtest(const Path& store, predict::Policy policy,
                                                 const Config& config);

// The totals of the jobs in `scopes` as JSON: overall, by period and by user.
std::string serialize_replay(const DashboardBacktest& backtest, bool is_limit_kept,
                             std::span<const AccessScope> scopes);

}  // namespace jobfit::server
