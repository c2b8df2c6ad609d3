#include "analysis/predict/replay.hpp"

#include "analysis/predict/bitwise_equality.hpp"
#include "analysis/usage/waste.hpp"

namespace jobfit::predict {
namespace {

bool has_same_inputs(const ReplayJob& a, const ReplayJob& b) {
  return is_bitwise_equal(a.example.features, b.example.features) && a.user == b.user &&
         a.request == b.request && a.allocation_ratio == b.allocation_ratio;
}

}  // namespace

ReplayJob make_replay_job(const JobAttempt& job, const DemandEstimate& demand) {
  const auto outcome = make_outcome(job, demand);
  return {job.user,
          get_submit_time(job),
          get_start_time(job),
          get_original_request(job),
          get_allocation_ratio(job),
          outcome,
          outcome ? make_training_example(job, *outcome)
                  : TrainingExample{.features = extract_features(job)}};
}

Prediction Replay::replay_job(const ReplayJob& job) {
  model_.train_until(get_decision_time(job, options_.decision_time),
                     [&](const OnlineModel::Attempt&) { cached_.reset(); });
  if (!cached_ || !has_same_inputs(cached_->job, job)) {
    cached_.emplace(job, predict_requests(job.example.features, job.request, job.allocation_ratio,
                                          model_.get_user_view(job.user),
                                          {.policy = options_.policy,
                                           .is_limit_kept = options_.is_limit_kept,
                                           .tuning = options_.tuning}));
  }
  const Prediction& prediction = cached_->prediction;
  if (job.outcome) model_.add_attempt({job.user, job.example, prediction.get_limit(0)});
  return prediction;
}

void BacktestMetrics::add_outcome(const Outcome& outcome, const Prediction& prediction) {
  ++job_count;
  used_gib_hours += compute_gib_hours(outcome.enforced, outcome.elapsed);
  if (prediction.kill_probability) {
    predicted_kill_count += *prediction.kill_probability;
    observed_kill_count += prediction.get_limit(0) < outcome.enforced ? 1 : 0;
  }
  for (size_t index = 0;; ++index) {
    const Bytes allocation = prediction.get_limit(index);
    const bool is_killed = allocation < outcome.enforced;
    const Waste waste = compute_waste(allocation, outcome.enforced, outcome.elapsed, is_killed);
    wasted_gib_hours += waste.unused + waste.failed;
    if (!is_killed) return;
    kill_count += index == 0 ? 1 : 0;
    lost_hours += outcome.elapsed / std::chrono::hours(1);
  }
}

void BacktestComparison::add_job(const ReplayJob& job, const Prediction& prediction) {
  if (!job.outcome) return;
  suggested.add_outcome(*job.outcome, prediction);
  if (job.request <= Bytes()) return;
  requested.add_outcome(*job.outcome, {.retry_sequence = {*job.request * job.allocation_ratio}});
  suggested_where_requested.add_outcome(*job.outcome, prediction);
}

}  // namespace jobfit::predict
