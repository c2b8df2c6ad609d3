#include "analysis/resize/resize_policy.hpp"

#include "analysis/lint/script_sizing.hpp"
#include "analysis/predict/run_counts.hpp"
#include "analysis/resize/queued_request.hpp"
#include "base/string_scanning.hpp"
#include "model/request_rounding.hpp"

namespace jobfit {
namespace {

using predict::Basis;
using predict::Prediction;

// A request that jobfit has set is lowered again only below this fraction, so that it does not
// follow every sibling that ends.
constexpr double kMaxRepeatedFraction = 0.85;
constexpr double kMaxRunningFraction = 0.75;

Submission restore_original_request(const ResizeInput& input) {
  if (!input.original) return input.current;
  return apply_memory_request(input.current,
                              {.request = input.original->request,
                               .limit = input.original->limit,
                               .covers_address_space = true},
                              input.config);
}

// While most ended elements were killed, every waiting one stakes its run on the next size. So that
// size has headroom above the usual step, which only just fails for half of the true demand.
void raise_after_kills(Prediction& prediction, const ArrayOutcomes& outcomes) {
  if (outcomes.kill_count == 0 || outcomes.kill_count < outcomes.completed_count) return;
  const Bytes size = round_request(add_headroom(compute_retry_request(outcomes.max_killed_at)));
  std::erase_if(prediction.retry_sequence, [&](Bytes step) { return step <= size; });
  if (prediction.required <= size || prediction.retry_sequence.empty())
    prediction.retry_sequence.insert(prediction.retry_sequence.begin(), size);
  prediction.required = std::max(prediction.required, size);
  prediction.basis = Basis::last_kill;
  prediction.is_limit_kept = prediction.is_request_kept = false;
}

// Similar jobs are found by the owner's request.
Prediction predict_from_siblings(const ResizeInput& input, const Submission& original,
                                 bool is_limit_kept) {
  JobAttempt job = make_job_attempt(original);
  job.input_size = input.input_size;
  Prediction prediction =
      predict::predict_requests(job, input.user_model,
                                {.policy = input.policy.sizing_policy,
                                 .is_limit_kept = is_limit_kept,
                                 .running_siblings = input.running_siblings,
                                 .is_request_per_core = requests_memory_per_core(original)});
  raise_after_kills(prediction, input.outcomes);
  return prediction;
}

std::optional<Recommendation> recommend_within_bounds(const ResizeInput& input,
                                                      const Submission& original,
                                                      const Prediction& prediction) {
  return recommend_for_submission(original, prediction, input.nodes, input.config,
                                  {.site_bounds = input.policy.bounds, .must_fit = true});
}

std::string describe_constraint(const HookConstraints& constraints) {
  if (constraints.has_opted_out) return "its owner has opted out";
  return std::string(
      coalesce_values(constraints.unchangeable_reason, constraints.reduction_blocker));
}

}  // namespace

ResizeDecision decide_waiting_request(const ResizeInput& input) {
  const Submission original = restore_original_request(input);
  const Prediction prediction = predict_from_siblings(input, original, input.policy.is_limit_kept);
  if (prediction.basis == Basis::other_names) return {.reason = "No job like it has ended yet."};
  const auto recommendation = recommend_within_bounds(input, original, prediction);
  const JobAttempt job = make_job_attempt(input.current);
  if (!recommendation || !job.memory.request) return {.reason = explain_prediction(prediction)};

  HookPolicy policy = input.policy;
  policy.mode = HookMode::take_over;
  policy.refuse_after_overruns = 0;
  const auto decide = [&](const HookConstraints& constraints) {
    return decide_hook_action(job, prediction, *recommendation, policy, constraints).memory_request;
  };
  const auto unconstrained = decide({});
  const Bytes allocation = *job.memory.request * prediction.allocation_ratio;
  if (!unconstrained || (input.original && unconstrained->request < allocation &&
                         unconstrained->request > allocation * kMaxRepeatedFraction))
    return {.reason = recommendation->reason};

  HookConstraints constraints = input.constraints;
  if (constraints.reduction_blocker.empty() && input.outcomes.kill_count > 0)
    constraints.reduction_blocker = "an element of its array was killed for memory";
  if (constraints.reduction_blocker.empty())
    constraints.reduction_blocker = find_reduction_blocker(input.current);
  if (unconstrained->is_limit_kept && unconstrained->request > allocation)
    constraints.reduction_blocker.clear();
  if (decide(constraints)) return {unconstrained, recommendation->reason};
  return {.reason = fmt("{} might suit it, but {}.", unconstrained->request,
                        describe_constraint(constraints)),
          .is_blocked = true};
}

// The reservation is what would be safe as a limit, so the job will clearly not use the rest.
ResizeDecision decide_running_reservation(const ResizeInput& input, Bytes peak) {
  const Submission original = restore_original_request(input);
  const Prediction prediction = predict_from_siblings(input, original, false);
  const auto current = input.current.resources.request;
  if (!current || prediction.basis != Basis::similar_jobs ||
      prediction.recent_runs.completed_count < predict::kMinCompletedRunCount ||
      prediction.allocation_ratio != 1 || input.outcomes.kill_count > 0 ||
      !describe_constraint(input.constraints).empty() ||
      !find_reduction_blocker(input.current).empty())
    return {};
  const auto recommendation = recommend_within_bounds(input, original, prediction);
  // A job that is already above its siblings is not like them.
  if (!recommendation || recommendation->memory_request.request < peak ||
      recommendation->memory_request.request > *current * kMaxRunningFraction)
    return {};
  MemoryRequest memory_request = recommendation->memory_request;
  memory_request.is_limit_kept = true;
  memory_request.limit = get_traits(original.scheduler).has_separate_limit
                             ? input.current.resources.limit.value_or(*current)
                             : std::max(*current, original.resources.request.value_or(*current));
  return {memory_request, fmt("{} This one has used {} so far.", recommendation->reason, peak)};
}

Result<RetryState> plan_requeue(const ResizeInput& input, const JobAttempt& killed,
                                const DemandEstimate& demand, RetryState last,
                                const RetryPolicy& policy) {
  const Prediction prediction =
      predict_from_siblings(input, restore_original_request(input), false);
  JobAttempt job = make_job_attempt(input.current);
  const Bytes request = job.memory.request.value_or(Bytes());
  last.memory_request = {request, job.memory.limit.value_or(request)};
  job.memory = {.allocation = std::max(request, killed.memory.allocation.value_or(Bytes())),
                .limit = last.memory_request.limit};
  auto next = plan_retry(last,
                         {.job = job,
                          .nodes = input.nodes,
                          .demand = &demand,
                          .prediction = demand.miscounted_usage ? nullptr : &prediction,
                          .site_bounds = input.policy.bounds},
                         policy);
  if (next && next->memory_request.limit != last.memory_request.limit) {
    next->memory_request.memory_core_count =
        predict_memory_core_count(input.current, predict::get_allocation_ratio(killed));
  }
  return next;
}

}  // namespace jobfit
