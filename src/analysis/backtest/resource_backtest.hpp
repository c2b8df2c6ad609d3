#pragma once

#include <map>

#include "analysis/backtest/resource_replay.hpp"

namespace jobfit::predict {

struct ResourceBacktestResult {
  ResourceBacktestMetrics metrics;
  std::vector<std::pair<std::string, TimeEstimate>> estimates;  // By job ID, in submit order.
};

// Collects a history in any order, and replays it.
class ResourceBacktest {
 public:
  // A job with the cluster, ID and start time of an earlier one replaces it.
  void add_job(const JobAttempt& job, const DemandEstimate& demand);

  // Scores the jobs that were submitted from `since` and before `until`. Earlier ones only train.
  ResourceBacktestResult replay_jobs(std::optional<Timestamp> since = std::nullopt,
                                     std::optional<Timestamp> until = std::nullopt) &&;

 private:
  std::vector<std::pair<std::string, ResourceReplayJob>> jobs_;
  std::map<std::tuple<FeatureHash, Timestamp, std::string>, size_t> indexes_;
};

}  // namespace jobfit::predict
