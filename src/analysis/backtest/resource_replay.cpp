#include "analysis/backtest/resource_replay.hpp"

#include "analysis/predict/recent_demand.hpp"
#include "analysis/sizing/resource_sizing.hpp"

namespace jobfit::predict {
namespace {

double compute_accuracy(Seconds a, Seconds b) { return std::min(a, b) / std::max(a, b); }

void add_time_outcome(const ResourceReplayJob& job, std::optional<Seconds> estimate,
                      std::optional<Seconds> new_limit, ResourceBacktestMetrics& metrics) {
  const Seconds run_time(job.example.seconds);
  const Seconds limit = job.time_limit.value();
  const bool is_timeout = (job.example.run_flags & (run_flag::kTimedOut | run_flag::kHung)) != 0;
  ++metrics.timed_job_count;
  metrics.limit_accuracy_sum += compute_accuracy(run_time, limit);
  metrics.estimate_accuracy_sum += compute_accuracy(run_time, estimate.value_or(limit));
  metrics.underestimate_count += is_underestimate(estimate, job.example) ? 1 : 0;
  metrics.timeout_count += is_timeout ? 1 : 0;
  if (!new_limit) return;
  metrics.raised_limit_count += is_timeout && new_limit > limit ? 1 : 0;
  metrics.lowered_limit_count += new_limit < limit ? 1 : 0;
  metrics.added_timeout_count += !is_timeout && new_limit < std::min(run_time, limit) ? 1 : 0;
}

void add_core_outcome(const ResourceReplayJob& job, std::optional<int> new_cores,
                      ResourceBacktestMetrics& metrics) {
  const ResourceDemand demand = get_example_demand(job.example);
  const auto cores = job.cores.get_reserved();
  if (demand.core_sample_count == 0 || !cores) return;
  const double hours = job.example.seconds / 3600.0;
  ++metrics.core_sample_count;
  metrics.core_hours += *cores * hours;
  if (!new_cores || new_cores >= cores) return;
  const double busy_cores = std::max(demand.peak_cores, demand.mean_cores).value_or(0);
  ++metrics.lowered_cores_count;
  metrics.slowed_count += busy_cores > *new_cores * 1.1 ? 1 : 0;
  metrics.saved_core_hours += (*cores - std::max<double>(*new_cores, busy_cores)) * hours;
}

}  // namespace

std::optional<ResourceReplayJob> make_resource_replay_job(const JobAttempt& job,
                                                          const DemandEstimate& demand) {
  const auto example = make_model_example(job, demand);
  if (!example || (example->run_flags & run_flag::kHasRunTime) == 0) return std::nullopt;
  const auto limit = job.wall_time.limit > Seconds() ? job.wall_time.limit : std::nullopt;
  return ResourceReplayJob{job.user, get_submit_time(job), *example, limit, job.cores, job.nodes};
}

TimeEstimate ResourceReplay::replay_job(const ResourceReplayJob& job,
                                        ResourceBacktestMetrics& metrics) {
  running_.pop_ended(job.submit_time, [&](const RunningJob& ended) {
    ended.history->add_example(ended.example);
    if (ended.is_underestimated) feedback_.add_outcome(*ended.is_underestimated);
  });
  UserHistory& history = model_.get_user_history(job.user);
  const JobFeatures& features = job.example.features;
  const auto estimate =
      estimate_run_time(features, job.submit_time, history.examples(), feedback_.log_scale());
  const ResourceChanges changes = recommend_resource_changes(
      {.job = {.wall_time = {.limit = job.time_limit}, .cores = job.cores, .nodes = job.nodes},
       .nodes = {},
       .demand = summarize_recent_demand(features, history.examples())});
  if (job.time_limit) add_time_outcome(job, estimate, changes.time_limit, metrics);
  add_core_outcome(job, changes.cores, metrics);
  running_.push(
      {&history, job.example,
       job.time_limit ? std::optional(is_underestimate(estimate, job.example)) : std::nullopt});
  return {estimate ? estimate : job.time_limit,
          changes.time_limit ? changes.time_limit : job.time_limit};
}

}  // namespace jobfit::predict
