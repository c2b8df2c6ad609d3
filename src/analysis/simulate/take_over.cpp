#include "analysis/simulate/take_over.hpp"

#include <numeric>
#include <ranges>

namespace jobfit::simulate {
namespace {

JobAttempt make_submitted_job(const RecordedJob& job) {
  JobAttempt submitted{.scheduler = job.scheduler,
                       .queue = std::string(job.queue),
                       .cores = {.request = job.cores},
                       .nodes = job.node_count};
  if (job.owner_request) submitted.memory.request = job.replay.request;
  if (job.has_limit) submitted.memory.limit = job.owner_request->limit;
  return submitted;
}

std::optional<MemoryRequest> decide_request(const RecordedJob& job,
                                            const predict::Prediction& prediction,
                                            const TakeOverSettings& settings) {
  const JobAttempt submitted = make_submitted_job(job);
  const auto recommendation = recommend_resources({.job = submitted,
                                                   .nodes = settings.nodes,
                                                   .prediction = &prediction,
                                                   .site_bounds = settings.hook.bounds,
                                                   .must_fit = true});
  if (!recommendation) return std::nullopt;
  // As in estimate_demand, the peak in a trace is evenly divided among the job's nodes.
  const bool has_unknown_spread = job.scheduler && job.node_count > 1;
  return decide_hook_action(
             submitted, prediction, *recommendation, settings.hook,
             {.unchangeable_reason = has_unknown_spread ? "it may run on several hosts" : ""})
      .memory_request;
}

}  // namespace

JobPlan plan_job(const RecordedJob& job, const predict::Prediction& prediction,
                 const TakeOverSettings& settings) {
  const Bytes predicted_limit = prediction.get_limit(0);
  JobPlan plan{{job.owner_request.value_or({predicted_limit, predicted_limit})}};
  AttemptRequest& request = plan.sizing.request;
  if (job.is_covered && settings.hook.covers_queue(job.queue)) {
    if (const auto changed = decide_request(job, prediction, settings))
      request = {changed->request, changed->limit};
  } else if (job.owner_request) {
    return plan;
  }
  auto retry_limits = prediction.retry_sequence |
                      std::views::filter([&](Bytes limit) { return limit > request.limit; }) |
                      std::views::take(plan.sizing.retry_limits.size());
  std::ranges::copy(retry_limits, plan.sizing.retry_limits.begin());
  if (request.limit == predicted_limit) plan.kill_probability = prediction.kill_probability;
  return plan;
}

std::vector<JobPlan> plan_recorded_jobs(std::span<const RecordedJob> jobs, const TimeWindow& window,
                                        const TakeOverSettings& settings,
                                        ProgressCounter& progress) {
  std::vector<size_t> order(jobs.size());
  std::ranges::iota(order, 0UZ);
  std::ranges::stable_sort(order, {}, [&](size_t index) {
    return get_decision_time(jobs[index].replay, settings.decision_time);
  });
  while (!order.empty() && !window.contains(jobs[order.back()].get_submit_time())) order.pop_back();
  progress += std::ssize(jobs) - std::ssize(order);

  predict::Replay replay({.policy = settings.hook.sizing_policy,
                          .is_limit_kept = settings.hook.is_limit_kept,
                          .decision_time = settings.decision_time});
  std::vector<JobPlan> plans(jobs.size());
  for (const size_t index : order) {
    const RecordedJob& job = jobs[index];
    const predict::Prediction prediction = replay.replay_job(job.replay);
    if (window.contains(job.get_submit_time())) plans[index] = plan_job(job, prediction, settings);
    ++progress;
  }
  return plans;
}

std::vector<Bytes> list_planned_requests(const JobSizing& sizing, bool is_limit_kept) {
  std::vector<Bytes> requests;
  if (is_limit_kept && sizing.request.reservation < sizing.request.limit)
    requests.push_back(sizing.request.reservation);
  requests.push_back(sizing.request.limit);
  std::ranges::copy_if(sizing.retry_limits, std::back_inserter(requests),
                       [](Bytes limit) { return limit > Bytes(); });
  return requests;
}

}  // namespace jobfit::simulate
