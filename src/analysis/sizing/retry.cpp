#include "analysis/sizing/retry.hpp"

#include "analysis/sizing/error_sizing.hpp"
#include "base/text.hpp"

namespace jobfit {

RetryPolicy RetryPolicy::from_config(const Config& config, int max_retry_count,
                                     bool is_limit_below_request) {
  return {max_retry_count, config.get<bool>("submit.clear_miscount").value_or(true),
          is_limit_below_request};
}

Result<RetryState> plan_retry(const RetryState& last, SizingInput sizing,
                              const RetryPolicy& policy) {
  if (last.retry_count >= policy.max_retry_count) {
    return make_error("the limit of {} is reached",
                      format_count(policy.max_retry_count, "retry", "retries"));
  }
  DemandEstimate demand = *sizing.demand;
  if (describe_oversized_allocation(sizing.job, demand, sizing.nodes))
    return make_error("no node has the {} that it needs", *demand.refused_demand);
  const bool is_miscounted = demand.miscounted_usage.has_value();
  RetryState next{last.memory_request, last.retry_count + 1,
                  last.miscount_count + (is_miscounted ? 1 : 0)};
  // A miscount often comes from one sample that was taken during a fork.
  if (is_miscounted && last.miscount_count == 0) return next;
  if (is_miscounted && !policy.may_exceed_miscount) {
    return make_error("submit.clear_miscount is false, so a miscount cannot raise the limit");
  }

  // The scheduler's record may lack the request that was submitted.
  const bool reached_request = !is_miscounted && demand.killed_at >= demand.retained_allocation;
  if (reached_request)
    demand.killed_at = std::max(demand.killed_at.value_or(Bytes()), last.memory_request.limit);
  demand.retained_allocation =
      std::max(demand.retained_allocation.value_or(Bytes()), last.memory_request.request);
  const Bytes killed_at = std::max({demand.killed_at, demand.miscounted_usage}).value_or(Bytes());
  if (killed_at <= Bytes())
    return make_error("the memory limit is unknown; specify a memory request");
  sizing.demand = &demand;
  sizing.must_fit = true;
  next.memory_request = recommend_resources(sizing).value().memory_request;
  if (is_miscounted ? next.memory_request.limit > killed_at
                    : next.memory_request.request > demand.retained_allocation)
    return next;
  // If the submitted limit was not the one that killed the job, then it can be raised only once.
  if (policy.is_limit_below_request && next.memory_request.limit > killed_at * 1.1 &&
      (last.retry_count == 0 || last.memory_request.limit <= killed_at * 1.1)) {
    return next;
  }
  if (next.memory_request.request > killed_at * 1.1) {
    return make_error("the job was killed at only {}, so a larger request would not help",
                      killed_at);
  }
  return make_error("no node accepts a request above {}", next.memory_request.request);
}

}  // namespace jobfit
