#include "analysis/sizing/hook_policy.hpp"

#include "base/text.hpp"
#include "model/request_rounding.hpp"

namespace jobfit {
namespace {

using predict::Basis;

// A difference of a few percent justifies neither a message nor a change.
bool is_significant_change(const MemoryRequest& memory_request, std::optional<Bytes> allocation,
                           std::optional<Bytes> limit, bool will_change) {
  if (!allocation || memory_request.request > *allocation * 1.02) return true;
  if (limit && memory_request.limit > std::max(*limit, *allocation) * 1.15) return true;
  return memory_request.request < *allocation * (will_change ? 0.95 : 0.75) - kMiB * 32;
}

std::string format_memory_request(const MemoryRequest& memory_request) {
  return memory_request.limit == memory_request.request
             ? to_string(memory_request.request)
             : fmt("{} with a limit of {}", memory_request.request, memory_request.limit);
}

HookDecision make_rejection(const JobAttempt& job, const predict::RecentRunSummary& runs,
                            Bytes recommended) {
  return {.message = fmt("The last {} of this name used more than the {} that this one asks for. "
                         "This site takes it only with a larger request: {} would do.",
                         format_count(runs.overrun_count, "job"), *job.memory.request,
                         std::max(recommended, round_request(runs.max_required))),
          .is_rejected = true};
}

std::string describe_opt_out(const HookConstraints& constraints) {
  return constraints.has_read_script ? fmt("put \"# {}\" in the script", kOptOutMarker)
                                     : constraints.opt_out_instruction;
}

// The limit stays, so a heap or a buffer in an unread script is no obstacle.
bool can_lower_reservation(const HookPolicy& policy, const HookConstraints& constraints) {
  return policy.mode == HookMode::take_over && !constraints.has_opted_out &&
         constraints.unchangeable_reason.empty() && constraints.reduction_blocker.empty();
}

HookDecision decide_reservation(const Recommendation& recommendation, Bytes allocation,
                                const HookPolicy& policy, const HookConstraints& constraints) {
  const MemoryRequest& memory_request = recommendation.memory_request;
  if (!can_lower_reservation(policy, constraints) ||
      !is_significant_change(memory_request, allocation, std::nullopt, true))
    return {};
  return {memory_request,
          fmt("This job asked for {}, and may still use all of it, but now reserves {}. {} If its "
              "node runs out of memory, it may be requeued with your request. To reserve all of "
              "it, {}.",
              allocation, memory_request.request, recommendation.reason,
              describe_opt_out(constraints))};
}

// A clause, or "" if the hook may apply `memory_request`.
std::string find_unchangeable_reason(const JobAttempt& job, const MemoryRequest& memory_request,
                                     std::optional<Bytes> allocation, const HookPolicy& policy,
                                     const HookConstraints& constraints) {
  if (!constraints.unchangeable_reason.empty()) return constraints.unchangeable_reason;
  const bool lowers_value =
      memory_request.request < allocation || memory_request.limit < job.memory.limit;
  if (lowers_value && !constraints.reduction_blocker.empty()) return constraints.reduction_blocker;
  if (lowers_value && policy.is_limit_kept) return "this site lowers no limit";
  // A job without a request has a default that jobfit does not know.
  const bool adds_limit = get_traits(job.scheduler).has_separate_limit && !job.memory.limit;
  return (lowers_value || !allocation || adds_limit) && !constraints.has_read_script
             ? "the hook cannot read its script, which may set a heap or a buffer"
             : "";
}

}  // namespace

HookPolicy HookPolicy::from_config(const Config& config) {
  return {.mode = config.get_enum<HookMode>("hook.mode").value_or(HookMode::advise),
          .sizing_policy =
              config.get_enum<predict::Policy>("hook.policy").value_or(predict::Policy::safe),
          .is_limit_kept = config.get<bool>("hook.keep_limit").value_or(false),
          .bounds = {.min_request = config.get<Bytes>("hook.least_request").value_or(kMiB * 128),
                     .min_fraction = config.get<double>("hook.least_share").value_or(0),
                     .max_request = config.get<Bytes>("hook.largest_request")},
          .users = config.get_list("hook.users"),
          .groups = config.get_list("hook.groups"),
          .except_users = config.get_list("hook.except_users"),
          .queues = config.get_list("hook.queues"),
          .refuse_after_overruns = static_cast<int>(
              std::min(config.get<double>("hook.refuse_after_overruns").value_or(0), 30.0))};
}

bool HookPolicy::covers_user(const std::string& user,
                             std::span<const std::string> user_groups) const {
  if (std::ranges::contains(except_users, user)) return false;
  return (users.empty() && groups.empty()) || std::ranges::contains(users, user) ||
         std::ranges::find_first_of(groups, user_groups) != groups.end();
}

bool HookPolicy::covers_queue(std::string_view queue) const {
  return queues.empty() || std::ranges::contains(queues, queue);
}

predict::PredictionOptions make_prediction_options(const HookPolicy& policy,
                                                   const HookConstraints& constraints) {
  return {.policy = policy.sizing_policy,
          .is_limit_kept = policy.is_limit_kept && can_lower_reservation(policy, constraints)};
}

HookDecision decide_hook_action(const JobAttempt& job, const predict::Prediction& prediction,
                                const Recommendation& recommendation, const HookPolicy& policy,
                                const HookConstraints& constraints) {
  if (prediction.basis == Basis::too_little_history) return {};
  const MemoryRequest& memory_request = recommendation.memory_request;
  const auto allocation = job.memory.request.transform(
      [&](Bytes request) { return request * prediction.allocation_ratio; });
  if (memory_request.is_limit_kept && allocation)
    return decide_reservation(recommendation, *allocation, policy, constraints);
  const bool may_change =
      policy.mode == HookMode::take_over || (policy.mode == HookMode::fill && !job.memory.request);
  const std::string unchangeable_reason =
      find_unchangeable_reason(job, memory_request, allocation, policy, constraints);
  const bool will_change = may_change && !constraints.has_opted_out && unchangeable_reason.empty();

  const predict::RecentRunSummary& runs = prediction.recent_runs;
  const bool has_repeated_overruns =
      policy.refuse_after_overruns > 0 && runs.overrun_count >= policy.refuse_after_overruns;
  if (has_repeated_overruns && !(will_change && memory_request.request >= runs.median_required))
    return make_rejection(job, runs, memory_request.request);

  // Unrelated jobs may adjust an existing request, but do not justify a new one or advice.
  const bool has_weak_evidence =
      prediction.basis == Basis::other_names && (!will_change || !job.memory.request);
  if (constraints.has_opted_out || has_weak_evidence ||
      !is_significant_change(memory_request, allocation, job.memory.limit, will_change))
    return {};
  const std::string current = allocation ? to_string(*allocation) : "no memory";
  if (will_change) {
    return {memory_request,
            fmt("This job asked for {}, and now asks for {}. {} To keep your own request, {}.",
                current, format_memory_request(memory_request), recommendation.reason,
                describe_opt_out(constraints))};
  }
  return {.message =
              fmt("This job asks for {}, and {} would suit it. {}{}", current,
                  format_memory_request(memory_request), recommendation.reason,
                  may_change ? fmt(" It is unchanged, since {}.", unchangeable_reason) : "")};
}

}  // namespace jobfit
