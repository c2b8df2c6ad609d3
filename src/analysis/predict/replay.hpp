#pragma once

// Replays a history, predicting each job from those that had ended when it was submitted, or when
// it started.

#include <string>

#include "analysis/predict/online_model.hpp"
#include "analysis/predict/predict.hpp"

namespace jobfit::predict {

struct ReplayJob {
  std::string user;
  std::uint32_t submit_time = 0;
  std::uint32_t start_time = 0;  // The submit time, if unknown.
  std::optional<Bytes> request;
  double allocation_ratio = 1;
  std::optional<Outcome> outcome;
  TrainingExample example;  // Without an outcome, only `features` is set.
};

ReplayJob make_replay_job(const JobAttempt& job, const DemandEstimate& demand);

enum class DecisionTime { submit, start };
constexpr auto get_enum_names(DecisionTime) { return std::array{"submit", "start"}; }

inline std::uint32_t get_decision_time(const ReplayJob& job, DecisionTime decision_time) {
  return decision_time == DecisionTime::start ? job.start_time : job.submit_time;
}

struct ReplayOptions {
  Policy policy{};
  bool is_limit_kept = false;
  DecisionTime decision_time{};
  const Tuning* tuning = nullptr;
};

class Replay {
 public:
  explicit Replay(const ReplayOptions& options) : options_(options) {}

  // Call in order of get_decision_time.
  Prediction replay_job(const ReplayJob& job);

 private:
  // The latest prediction, which the next job of a burst reuses.
  struct CachedPrediction {
    ReplayJob job;
    Prediction prediction;
  };

  ReplayOptions options_;
  std::optional<CachedPrediction> cached_;
  OnlineModel model_;
};

// The cost of one sizing method. An attempt whose limit is too small is charged for the job's whole
// run time, because the peak may occur at the very end.
struct BacktestMetrics {
  std::int64_t job_count = 0;
  std::int64_t kill_count = 0;  // Of first attempts.
  // To check the stated risks: their sum, and the kills among the jobs that had one.
  double predicted_kill_count = 0;
  std::int64_t observed_kill_count = 0;
  double used_gib_hours = 0;
  double wasted_gib_hours = 0;
  double lost_hours = 0;  // The run time of killed attempts.

  void add_outcome(const Outcome& outcome, const Prediction& prediction);
};

struct BacktestComparison {
  BacktestMetrics suggested;
  BacktestMetrics requested;                  // For jobs with a request, doubled after a kill.
  BacktestMetrics suggested_where_requested;  // For the same jobs.

  void add_job(const ReplayJob& job, const Prediction& prediction);
};

}  // namespace jobfit::predict
