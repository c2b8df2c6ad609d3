#pragma once

// Scores the predictor's constants on a trace, against the owners' requests.

#include <string>
#include <vector>

#include "analysis/predict/replay.hpp"

namespace jobfit::tune {

struct Scenario {
  std::string trace_name;
  predict::DecisionTime decision_time{};
  std::vector<predict::ReplayJob> jobs;  // In order of decision time.
};

struct Score {
  predict::BacktestComparison comparison;
  // Of the jobs, and of their run time: kills that the owner's request would not have had.
  double added_kill_rate = 0;
  double added_kill_time_share = 0;

  double get_waste_ratio() const;  // To the owners' waste; 0 for a trace without requests.
};

Score score_jobs(std::span<const predict::ReplayJob> jobs, const predict::ReplayOptions& options);

// The log of the waste, plus the log of the factor by which `score` misses each goal of the safe
// policy, multiplied by `goal_weight`.
double compute_loss(const Score& score, double goal_weight);

}  // namespace jobfit::tune
