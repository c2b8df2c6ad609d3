#include "analysis/sizing/recommendation.hpp"

#include "analysis/predict/run_counts.hpp"
#include "analysis/sizing/error_sizing.hpp"
#include "analysis/sizing/node_fit.hpp"
#include "analysis/sizing/setting_bound.hpp"
#include "base/format.hpp"
#include "model/node_count.hpp"
#include "model/request_rounding.hpp"

namespace jobfit {
namespace {

using predict::Basis;
using predict::kMinCompletedRunCount;
using predict::Prediction;

// A reduction to more than this fraction of a request saves too little for its risk.
constexpr double kMaxReducedFraction = 0.95;

// A size before the bounds and the nodes are applied.
struct InitialSize {
  Bytes request;
  Bytes limit;
  Bytes min_request;  // The request may be trimmed to this to fit smaller nodes.
  std::string reason;
  bool clears_address_space = false;
  bool follows_kill = false;  // Then only the largest node justifies trimming it.
};

// Rounds the share of each node, because that is what most directives state.
Bytes round_per_node(Bytes total, const JobAttempt& job) {
  return round_request(total / get_node_count(job)) * get_node_count(job);
}

// The allocation that the job gets with its request unchanged.
std::optional<Bytes> get_current_allocation(const SizingInput& input) {
  const auto& memory = input.job.memory;
  if (memory.allocation || !memory.request || input.prediction == nullptr)
    return memory.get_reserved();
  return *memory.request * input.prediction->allocation_ratio;
}

// The first predicted step that is clearly above `killed_at`.
Bytes select_retry_limit(Bytes killed_at, const SizingInput& input) {
  if (input.prediction != nullptr) {
    const auto& steps = input.prediction->retry_sequence;
    const auto step = std::ranges::upper_bound(steps, killed_at * 1.1);
    // Runs that only failed say little, so the steps would then follow unrelated jobs.
    const Basis basis = input.prediction->basis;
    const bool has_completed_run = (basis == Basis::similar_jobs || basis == Basis::last_kill) &&
                                   input.prediction->recent_runs.completed_count > 0;
    const bool is_step_after_kill = basis == Basis::last_kill && step == steps.begin();
    if (step != steps.end() && (has_completed_run || is_step_after_kill)) return *step;
  }
  return round_per_node(compute_retry_request(killed_at), input.job);
}

// A sentence for a `request` that is well above the usual increase after a kill at `current`.
std::string explain_large_increase(Bytes request, Bytes current, const Prediction& prediction) {
  if (request <= compute_retry_request(current) * 1.25) return "";
  const predict::RecentRunSummary& runs = prediction.recent_runs;
  if (runs.max_enforced > current) return fmt(" Earlier runs needed up to {}.", runs.max_enforced);
  if (prediction.uses_input_size) return " This allows for the size of the input.";
  return fmt(" An earlier run suggests that it needs far more than {}.", current);
}

// Whether `enforced` is a measured sum of RSS, at a site that may not enforce one.
bool is_rss_sum_assumed(const JobAttempt& job, Bytes enforced) {
  return !job.enforced && job.enforced_peak >= enforced * 0.5;
}

std::string explain_enforced_size(const SizingInput& input, Bytes required, Bytes enforced) {
  const DemandEstimate& demand = *input.demand;
  const JobAttempt& job = input.job;
  if (!demand.miscounted_usage && !demand.counts_address_space && !demand.is_lower_bound() &&
      is_rss_sum_assumed(job, enforced)) {
    return fmt(
        "It needs {}, but jobfit cannot tell how this cluster counts shared memory, so it "
        "allows for the sum of RSS, {}. If the cluster uses cgroups, {} is enough.",
        required, enforced, round_per_node(add_headroom(required), job));
  }
  return fmt("It needs {}, but the scheduler may count {} against the limit, so the {}.",
             demand.required ? to_string(required) : "less", enforced,
             get_traits(job.scheduler).has_separate_limit ? "limit must be above that"
                                                          : "request must cover that");
}

InitialSize size_from_prediction(const SizingInput& input) {
  const JobAttempt& job = input.job;
  const Prediction& prediction = *input.prediction;
  const predict::RecentRunSummary& runs = prediction.recent_runs;
  const auto current = get_current_allocation(input);
  const auto discard_small_reduction = [&](Bytes predicted) {
    return current > predicted && predicted > *current * kMaxReducedFraction ? *current : predicted;
  };
  const bool has_separate_limit = get_traits(job.scheduler).has_separate_limit;
  const Bytes first = has_separate_limit
                          ? prediction.retry_sequence.front()
                          : discard_small_reduction(prediction.retry_sequence.front());
  InitialSize size{.request = first,
                   .limit = first,
                   .reason = explain_prediction(prediction),
                   .clears_address_space = runs.counts_address_space};
  if (has_separate_limit) {
    size.request = discard_small_reduction(prediction.required);
    size.limit = std::max(first, round_per_node(size.request * 1.1, job));
    // History is no evidence against the limit that goes with a request which is kept.
    if (size.request == current && job.memory.limit >= first) size.limit = *job.memory.limit;
  } else if (size.clears_address_space && job.memory.request &&
             job.memory.request < job.memory.limit && !job.memory.allocation) {
    size.request = prediction.required;  // A reservation beside a limit on address space.
  }

  size.follows_kill = prediction.basis == Basis::last_kill && !prediction.is_request_kept;
  size.min_request = size.request;
  if (runs.max_enforced > runs.max_required * 1.5 && prediction.basis == Basis::similar_jobs &&
      !runs.counts_address_space && is_rss_sum_assumed(job, runs.max_enforced))
    size.reason +=
        " jobfit cannot tell how this cluster counts shared memory, so it assumes a sum of RSS.";
  if (size.follows_kill) {
    if (current) size.reason += explain_large_increase(size.request, *current, prediction);
    size.min_request = current.value_or(Bytes()) * kMinHeadroomFactor;
  } else if (prediction.basis == Basis::similar_jobs &&
             runs.completed_count >= kMinCompletedRunCount) {
    size.min_request =
        (size.request < size.limit ? runs.max_required : runs.max_enforced) * kMinHeadroomFactor;
    if (prediction.uses_input_size || runs.has_other_core_count)
      size.min_request = std::max(size.min_request, size.request * 0.9);
  }
  return size;
}

std::string explain_retained_request(const DemandEstimate& demand, int node_count) {
  if (demand.miscounted_usage)
    return "It was killed for memory that it did not need, so keep the request.";
  if (demand.has_unresolved_kill()) {
    return fmt("It was stopped at {}, well below its request, so keep the request.",
               *demand.killed_at);
  }
  if (!demand.has_unknown_spread)
    return fmt("It may need more than the {} that was seen, so keep the request.",
               demand.required.value_or(Bytes()));
  if (demand.max_per_node) {
    return fmt("One of its {} nodes may have held {}, so keep the request.", node_count,
               *demand.max_per_node);
  }
  return fmt(
      "How its peak of {} was spread over its {} nodes is unknown, so keep "
      "the request until `jobfit run` has measured each.",
      *demand.required, node_count);
}

// Computes only the request, as if the site enforced exactly `required`.
InitialSize size_request_from_demand(const SizingInput& input, Bytes required) {
  const DemandEstimate& demand = *input.demand;
  const int node_count = get_node_count(input.job);
  InitialSize size{.min_request = required * kMinHeadroomFactor,
                   .follows_kill = demand.has_unresolved_kill()};
  const Bytes min_size =
      size.follows_kill ? select_retry_limit(required, input) : add_headroom(required);
  const auto retained = demand.is_lower_bound() ? demand.retained_allocation : std::nullopt;
  if (retained >= min_size) {
    return {.request = *retained,
            .min_request = *retained,
            .reason = explain_retained_request(demand, node_count)};
  }
  size.request = size.follows_kill ? min_size : round_per_node(min_size, input.job);
  size.min_request = std::max(size.min_request, retained.value_or(Bytes()));
  if (size.follows_kill && demand.killed_at && required > *demand.killed_at * 1.1) {
    size.reason =
        fmt("A peak of {} was recorded under a limit of {}; how much it needs is unknown.",
            required, *demand.killed_at);
  } else if (size.follows_kill) {
    size.reason = fmt("{} was stopped at {}, so it needs more than that; how much more is unknown.",
                      demand.completed_allocation ? "One run" : "It", required);
  } else if (demand.max_per_node && !demand.has_unknown_spread) {
    size.reason = fmt("Every node gets the same share, and one of them may have used {}.",
                      *demand.max_per_node);
  } else {
    size.reason =
        fmt("That is the peak of {} plus a safety margin.{}", required,
            demand.is_lower_bound() ? " That peak is only a lower bound, so the job may need more."
                                    : "");
  }
  return size;
}

// Applies what an error in the job's output shows about its demand.
void apply_program_error(InitialSize& size, const SizingInput& input) {
  const DemandEstimate& demand = *input.demand;
  const auto oversize = describe_oversized_allocation(input.job, demand, input.nodes);
  if (oversize && demand.retained_allocation) {
    size = {.request = *demand.retained_allocation,
            .min_request = *demand.retained_allocation,
            .reason = *oversize};
  } else if (const auto bound = compute_error_lower_bound(demand)) {
    size.min_request = std::max(size.min_request, demand.refused_demand.value_or(bound->request));
    if (bound->request <= size.request) return;
    size.request = round_per_node(bound->request, input.job);
    size.reason = bound->reason;
  }
}

InitialSize size_from_demand(const SizingInput& input) {
  const JobAttempt& job = input.job;
  const DemandEstimate& demand = *input.demand;
  const Bytes required = std::max(demand.required, demand.killed_at).value_or(Bytes());
  InitialSize size = size_request_from_demand(input, required);
  apply_program_error(size, input);
  size.clears_address_space = demand.counts_address_space;

  const bool has_separate_limit = get_traits(job.scheduler).has_separate_limit;
  size.limit = has_separate_limit ? round_per_node(size.request * 1.1, job) : size.request;
  if (has_separate_limit && demand.is_lower_bound())
    size.limit = std::max(size.limit, job.memory.limit.value_or(Bytes()));
  const auto enforced = std::max(demand.enforced, demand.miscounted_usage);
  if (enforced && add_headroom(*enforced) > size.limit) {
    size.limit = round_per_node(add_headroom(*enforced), job);
    if (*enforced > add_headroom(required))
      size.reason = explain_enforced_size(input, required, *enforced);
  }
  if (!has_separate_limit) {
    size.request = size.limit;
    size.min_request = std::max(size.min_request, enforced.value_or(Bytes()) * kMinHeadroomFactor);
  }
  return size;
}

// Whether `size`, from `prediction`, accounts for the attempts that `demand` describes. It may not:
// they may not be stored yet, or be older than the runs that the prediction covers.
bool accounts_for_demand(const InitialSize& size, const Prediction& prediction,
                         const DemandEstimate& demand) {
  const predict::RecentRunSummary& runs = prediction.recent_runs;
  if (prediction.basis != Basis::last_kill &&
      (prediction.basis != Basis::similar_jobs || runs.completed_count < kMinCompletedRunCount)) {
    return false;
  }
  if (size.request < demand.required || size.limit < demand.enforced) return false;
  if (const auto bound = compute_error_lower_bound(demand); bound && size.request < bound->request)
    return false;
  // A run that completed after a kill shows what the job needs.
  const auto is_superseded = [&](std::optional<Timestamp> time) {
    return time && runs.last_completion_time > time;
  };
  const bool follows_kill = prediction.basis == Basis::last_kill;
  if (demand.has_unresolved_kill()) {
    if (is_superseded(demand.kill_time)) return size.limit > demand.killed_at;
    if (!follows_kill || size.request <= *demand.killed_at * 1.1) return false;
  } else if (demand.miscounted_usage && !demand.has_unknown_spread &&
             is_superseded(demand.miscount_time)) {
    return true;
  }
  if (demand.miscounted_usage && !is_superseded(demand.miscount_time)) {
    const bool is_raised_for_miscount = size.follows_kill && !demand.killed_at;
    if (is_raised_for_miscount || size.limit <= demand.miscounted_usage) return false;
  }
  return !demand.is_lower_bound() || size.request >= demand.retained_allocation;
}

std::optional<InitialSize> compute_initial_size(const SizingInput& input) {
  const bool has_demand = input.demand != nullptr && input.demand->has_size();
  if (input.prediction != nullptr && !input.prediction->retry_sequence.empty()) {
    InitialSize size = size_from_prediction(input);
    if (!has_demand) return size;
    if (const DemandEstimate& demand = *input.demand;
        accounts_for_demand(size, *input.prediction, demand) &&
        !describe_oversized_allocation(input.job, demand, input.nodes)) {
      // The prediction may not include these attempts, so trimming must not go below them.
      const auto max_usage =
          size.request < size.limit ? demand.required : std::max(demand.required, demand.enforced);
      size.min_request =
          std::max({size.min_request, max_usage.value_or(Bytes()) * kMinHeadroomFactor,
                    demand.is_lower_bound() && !demand.killed_at && !demand.miscounted_usage
                        ? demand.retained_allocation.value_or(Bytes())
                        : Bytes()});
      if (demand.miscounted_usage > input.prediction->recent_runs.max_enforced &&
          size.limit > demand.miscounted_usage) {
        size.reason += fmt(" But the scheduler counted {} for a run that it killed.",
                           *demand.miscounted_usage);
      }
      return size;
    }
  }
  return has_demand ? std::optional(size_from_demand(input)) : std::nullopt;
}

void apply_setting_bound(InitialSize& size, const SizingInput& input) {
  const RequestLowerBound bound =
      compute_setting_bound(input, get_current_allocation(input), size.follows_kill);
  size.min_request = std::max(size.min_request, bound.request);
  const auto is_covered_by = [&](const auto& other) {
    return other.request >= bound.request && other.limit >= bound.limit;
  };
  // The script's own bound has a more specific reason.
  if (is_covered_by(size) || is_covered_by(input.lower_bound)) return;
  size.request = std::max(size.request, bound.request);
  size.limit = std::max({size.limit, size.request, bound.limit});
  size.reason = size.follows_kill ? fmt("{} {}", size.reason, bound.reason) : bound.reason;
}

// Returns a sentence if a bound applies that the user should be told of.
std::string apply_bounds(InitialSize& size, const SizingInput& input) {
  const auto current = get_current_allocation(input);
  const SiteBounds& site = input.site_bounds;
  Bytes site_min = site.min_request;
  if (current)
    site_min = std::min(std::max(site_min, round_up(*current * site.min_fraction, kMiB)), *current);
  Bytes request = std::max(size.request, site_min);
  std::string reason;
  if (site.max_request && request > std::max(site.max_request, current)) {
    request = *std::max(site.max_request, current);
    reason = fmt("This site sets no request above {}.", request);
  }
  size.limit = size.limit == size.request ? request : std::max(size.limit, request);

  const RequestLowerBound& bound = input.lower_bound;
  if (request < bound.request || size.limit < bound.limit) reason = bound.reason;
  size.request = std::max(request, bound.request);
  size.limit = std::max({size.limit, size.request, bound.limit});
  size.min_request = std::max({size.min_request, site_min, bound.request});
  return reason;
}

// The allocation for the owner's request, if the prediction is for a reservation below it.
std::optional<Bytes> get_kept_allocation(const SizingInput& input) {
  if (input.prediction == nullptr || !input.prediction->is_limit_kept) return std::nullopt;
  return predict::get_original_request(input.job).transform(
      [&](Bytes request) { return request * input.prediction->allocation_ratio; });
}

InitialSize size_reservation(const SizingInput& input, Bytes kept_allocation) {
  const Bytes required =
      input.demand != nullptr ? input.demand->required.value_or(Bytes()) : Bytes();
  const Bytes reservation = std::max(input.prediction->required, required);
  return {.request = reservation,
          .limit = std::max(reservation, kept_allocation),
          .min_request = reservation,
          .reason = explain_prediction(*input.prediction)};
}

// Undoes whatever the bounds and the nodes did to the limit, or raised above the owner's request.
void restore_kept_limit(MemoryRequest& memory_request, const JobAttempt& job,
                        Bytes kept_allocation) {
  memory_request.is_limit_kept = true;
  memory_request.limit = get_traits(job.scheduler).has_separate_limit
                             ? std::max(job.memory.limit.value_or(Bytes()), kept_allocation)
                             : kept_allocation;
  if (memory_request.request > kept_allocation * kMaxReducedFraction)
    memory_request.request = kept_allocation;
}

}  // namespace

std::optional<Recommendation> recommend_resources(const SizingInput& input) {
  const auto kept_allocation = get_kept_allocation(input);
  auto size =
      kept_allocation ? size_reservation(input, *kept_allocation) : compute_initial_size(input);
  if (!size) return std::nullopt;
  const JobAttempt& job = input.job;
  apply_setting_bound(*size, input);
  Recommendation result{.bound_reason = apply_bounds(*size, input)};
  result.reason =
      result.bound_reason.empty() ? size->reason : fmt("{} {}", size->reason, result.bound_reason);
  result.memory_request = {.request = size->request,
                           .limit = size->limit,
                           .cores = std::max(job.cores.get_reserved().value_or(1), 1),
                           .nodes = get_node_count(job),
                           .covers_address_space = size->clears_address_space};
  NodeFitOptions options{.cores = job.cores.request.value_or(result.memory_request.cores),
                         .min_request = size->min_request,
                         .follows_kill = size->follows_kill};
  if (input.must_fit) options.min_capped_request = get_current_allocation(input).value_or(Bytes());
  if (!input.nodes.empty()) fit_to_nodes(result, input.nodes.filter_by_queue(job.queue), options);
  if (kept_allocation) restore_kept_limit(result.memory_request, job, *kept_allocation);
  Bytes limit = result.memory_request.limit;
  for (Bytes& retry_limit : result.retry_limits)
    limit = retry_limit = select_retry_limit(limit, input);
  return result;
}

RequestLowerBound compute_past_job_lower_bound(const JobRecord& record,
                                               const DemandEstimate& demand,
                                               const Prediction& prediction) {
  const JobAttempt& job = record.job;
  const auto reserved = job.memory.get_reserved();
  if (!reserved) return {};
  if (job.nodes > 1) {
    const Bytes size = demand.is_lower_bound() ? *reserved : std::min(*reserved, *demand.required);
    return {size, size,
            "It runs on several nodes, and one of them may need more than an even share."};
  }
  if (prediction.recent_runs.counts_address_space || !requests_address_space(record)) return {};
  return {*reserved, *reserved,
          "Its request limits address space (virtual memory), and no past run shows how much of "
          "that it needs."};
}

void add_directive(Recommendation& recommendation, Scheduler scheduler, const Evidence& evidence,
                   const Config& config) {
  MemoryRequest& request = recommendation.memory_request;
  request.form = evidence.request_form;
  request.memory_core_count = evidence.memory_core_count;
  const std::string_view assumption = describe_directive_assumption(scheduler, request, config);
  if (!assumption.empty()) recommendation.reason += fmt(" {}", assumption);
  recommendation.directive = format_memory_directive(scheduler, request, config);
}

}  // namespace jobfit
