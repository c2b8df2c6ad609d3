#include "analysis/predict/predict.hpp"

#include <numbers>

#include "analysis/predict/feature_completion.hpp"
#include "analysis/predict/planning.hpp"
#include "analysis/predict/recent_runs.hpp"
#include "analysis/predict/tuning.hpp"
#include "analysis/predict/uncertainty.hpp"
#include "model/request_rounding.hpp"

namespace jobfit::predict {
namespace {

constexpr int kMinHistoryCount = 3;
constexpr int kMinPatternCount = 3;
// A run this long shows what to reserve even if it timed out or failed.
constexpr double kMinInformativeSeconds = 3600;

// The last run of this name, if it was killed for memory and `job` does not have a smaller input.
const TrainingExample* find_last_kill(const JobFeatures& job, const NeighborsByTier& neighbors) {
  const TrainingExample* last = nullptr;
  for (const SimilarityTier tier :
       {SimilarityTier::same_request, SimilarityTier::same_name_and_cores}) {
    const auto conclusive = std::ranges::find_if(neighbors[tier], [](const Neighbor& neighbor) {
      return neighbor.example->outcome_kind == OutcomeKind::completed ||
             is_kill(neighbor.example->outcome_kind);
    });
    if (conclusive != neighbors[tier].end()) last = std::max(last, conclusive->example);
  }
  const bool is_applicable = last != nullptr && is_kill(last->outcome_kind) &&
                             !(job.input_size < last->features.input_size - 0.1F);
  return is_applicable ? last : nullptr;
}

// Whether `run` had more cores than `job`, and may have needed memory for each of them.
bool used_more_cores(const TrainingExample& run, const JobFeatures& job) {
  const bool left_cores_idle = run.busy_cores <= std::exp(job.cores) * 1.25F;
  return run.has_exact_cores != 0 && run.features.cores > job.cores && !left_cores_idle;
}

// A lower bound from the recent completed runs that had no larger input than `job`. `safe` covers
// their maximum. `lean` covers their minimum if `job` has no input size, so that crashes cannot
// lower a request below every run.
Bytes compute_min_size(const JobFeatures& job, const RecentRuns& recent_runs, TargetField target,
                       Policy policy) {
  if (is_known(job.input_size) && policy == Policy::lean) return {};
  std::optional<LogValue> bound;
  std::optional<LogValue> min_with_more_cores;
  for (const TrainingExample* run : recent_runs.runs) {
    if (run->outcome_kind != OutcomeKind::completed) continue;
    if (is_known(job.input_size) && !(run->features.input_size <= job.input_size)) continue;
    // A run with another name does not justify an increase.
    const LogValue size = run->features.name == job.name
                              ? run->*target
                              : std::fmin(run->*target, job.request - 0.001F);
    if (used_more_cores(*run, job)) {
      min_with_more_cores = std::min(min_with_more_cores.value_or(size), size);
    } else {
      bound = policy == Policy::safe ? std::max(bound.value_or(size), size)
                                     : std::min(bound.value_or(size), size);
    }
  }
  // No run shows that fewer cores need less memory, so only the job's own request may assume it.
  if (!bound && min_with_more_cores && policy == Policy::safe)
    bound = std::fmin(*min_with_more_cores, job.request);
  return bound ? to_bytes(*bound) : Bytes();
}

// After a kill that the request did not cause, only the limit changes, to `min_limit`.
void keep_request(Bytes request, Bytes min_limit, Prediction& prediction) {
  prediction.required = request;
  prediction.retry_sequence = {min_limit > request ? round_request(min_limit) : request};
  prediction.kill_probability.reset();
  prediction.is_request_kept = true;
}

// The largest request that the job's own runs justify after a kill, since unrelated jobs must not
// raise it. Absent if `job` has more input or cores than a run, which the forecast allows for.
std::optional<Bytes> compute_max_retry_request(const JobFeatures& job,
                                               const RecentRuns& recent_runs) {
  Bytes max_request;
  for (const TrainingExample* run : recent_runs.runs) {
    if (job.input_size > run->features.input_size + 0.1F || job.cores > run->features.cores)
      return std::nullopt;
    // The size of a killed run already includes the increase.
    const Bytes size = to_bytes(run->enforced);
    max_request = std::max(max_request, is_kill(run->outcome_kind) ? size : add_headroom(size));
  }
  return max_request;
}

// `retry_request` already allows for uncertainty, so it replaces a first step that is only slightly
// larger. The result then equals what `submit --retry` and `why` give without history. A step that
// is far larger is capped at `max_request`.
void use_retry_request(Bytes retry_request, Bytes min_request, std::optional<Bytes> max_request,
                       Prediction& prediction) {
  // A stored logarithm may be slightly above the round size that it represents.
  const auto round_size = [&](Bytes size) {
    return std::max(round_request(size * 0.9999), min_request);
  };
  Bytes size = round_size(retry_request);
  Bytes& first = prediction.retry_sequence.front();
  if (first > size * 1.25) size = std::max(size, round_size(max_request.value_or(first)));
  if (first <= size) return;
  prediction.required = first = size;
  prediction.kill_probability.reset();
}

// `limit` must not be below the first limit. The later ones stay if they are clearly larger.
void raise_first_limit(Bytes limit, Prediction& prediction) {
  std::vector<Bytes>& limits = prediction.retry_sequence;
  std::erase_if(limits, [&](Bytes later) { return later < limit * 1.05; });
  limits.insert(limits.begin(), limit);
  prediction.kill_probability.reset();
}

// The limit is the request, unless similar jobs outgrow that.
void keep_limit(Bytes request, Bytes reservation, Prediction& prediction) {
  if (prediction.get_limit(0) < request) raise_first_limit(request, prediction);
  prediction.required = reservation;
  prediction.is_limit_kept = reservation < prediction.get_limit(0);
  prediction.is_unpredictable &= !prediction.is_limit_kept;
}

// Whether the history justifies lowering a request. If all related runs failed, it does not,
// regardless of unrelated jobs.
bool has_enough_history(const NeighborsByTier& neighbors, const PredictionOptions& options) {
  if (options.is_limit_kept && neighbors.max_seconds > kMinInformativeSeconds) return true;
  if (neighbors.completed_count == 0)
    return neighbors.related_count == 0 && neighbors.other_pattern_count >= kMinPatternCount;
  return options.policy == Policy::lean || options.is_limit_kept ||
         neighbors.completed_count + neighbors.other_pattern_count >= kMinHistoryCount;
}

Prediction predict_from_ended_jobs(const JobFeatures& features, std::optional<Bytes> request,
                                   double allocation_ratio, const UserModelView& user_model,
                                   const PredictionOptions& options) {
  const Policy policy = options.policy;
  if (!is_known(features.request)) request.reset();
  // Similar jobs are found by their requests. From there on, peaks are compared with allocations.
  JobFeatures job = complete_features(features, user_model.examples);
  const NeighborsByTier neighbors = find_neighbors(job, user_model);
  if (request) request = *request * allocation_ratio;
  job.request += static_cast<LogValue>(std::log(allocation_ratio));
  const bool can_lower = has_enough_history(neighbors, options);
  if (neighbors.related_count == 0 && !can_lower) {
    return request ? Prediction{.retry_sequence = {*request},
                                .required = *request,
                                .allocation_ratio = allocation_ratio}
                   : Prediction{};
  }

  const RecentRuns recent_runs = find_recent_runs(neighbors);
  Prediction result{.basis = neighbors.related_count > 0 ? Basis::similar_jobs : Basis::other_names,
                    .recent_runs = summarize_recent_runs(job, recent_runs),
                    .allocation_ratio = allocation_ratio,
                    .uses_input_size = neighbors.related_count > 0 && is_known(job.input_size)};
  const Tuning& tuning = options.tuning != nullptr ? *options.tuning : kDefaultTuning;
  const ForecastInput input{
      job, request, neighbors, tuning,
      std::max(policy == Policy::safe ? compute_novelty(job, recent_runs.runs, tuning) : 0,
               compute_overdue_fraction(options.running_siblings, neighbors))};
  // Up to the request, `safe` allows for the worst earlier error to recur.
  const LogValue misprediction = policy == Policy::safe && request
                                     ? compute_max_misprediction(job, recent_runs, neighbors)
                                     : 0;
  const TrainingExample* const kill = find_last_kill(job, neighbors);
  const Bytes min_request = can_lower ? Bytes() : request.value_or(Bytes());
  const auto compute_floor = [&](TargetField target) {
    return std::max(min_request, kill != nullptr ? to_bytes(kill->*target) * 0.999 : Bytes());
  };
  const auto predict_steps = [&](const Forecast& forecast, TargetField target) {
    Bytes min_size = compute_min_size(job, recent_runs, target, policy);
    if (request > min_size)
      min_size = std::min(min_size * std::exp(double{misprediction}), *request);
    return plan_steps(forecast, input, std::max(min_size, compute_floor(target)), user_model.site,
                      policy);
  };
  Forecast forecast = compute_forecast(input, &TrainingExample::enforced);
  const std::vector<CandidateRequest> steps = predict_steps(forecast, &TrainingExample::enforced);
  for (const CandidateRequest& step : steps) result.retry_sequence.push_back(step.size);
  result.kill_probability = std::clamp(steps.front().exceedance_probability, 0.0, 1.0);
  result.required = result.retry_sequence.front();
  result.is_unpredictable = misprediction > std::numbers::ln2 && result.required == request;
  if (neighbors.has_inflated_usage) {
    forecast = compute_forecast(input, &TrainingExample::required);
    result.required =
        std::min(result.required, predict_steps(forecast, &TrainingExample::required).front().size);
  }

  if (kill != nullptr) result.basis = Basis::last_kill;
  if (kill != nullptr && kill->outcome_kind == OutcomeKind::killed_within_request) {
    if (request >= to_bytes(kill->required))
      keep_request(*request, to_bytes(kill->enforced), result);
  } else if (kill != nullptr) {
    result.repeats_kill = features.request <= kill->features.request;
    use_retry_request(
        std::max(
            to_bytes(kill->enforced),
            add_headroom(compute_min_size(job, recent_runs, &TrainingExample::enforced, policy))),
        min_request, compute_max_retry_request(job, recent_runs).transform([&](Bytes size) {
          return std::max(size, request.value_or(Bytes()));
        }),
        result);
  }
  if (!can_lower && result.retry_sequence.front() == request) {
    result.basis = Basis::too_little_history;
    result.kill_probability.reset();
  }
  if (options.is_limit_kept && request) {
    const Bytes reservation =
        std::max(select_reservation(forecast), compute_floor(&TrainingExample::required));
    keep_limit(*request, std::min(result.required, reservation), result);
  }
  return result;
}

// A running sibling's peak so far is a lower bound, whatever the ended jobs used.
void cover_running_siblings(std::span<const RunningSibling> siblings, Prediction& prediction) {
  Bytes max_peak;
  for (const RunningSibling& sibling : siblings)
    max_peak = std::max(max_peak, sibling.peak.value_or(Bytes()));
  if (prediction.retry_sequence.empty() || max_peak == Bytes()) return;
  const Bytes limit = prediction.get_limit(0);
  prediction.required = std::max(prediction.required, std::min(round_request(max_peak), limit));
  const bool is_within_ended_runs =
      max_peak <= prediction.recent_runs.max_enforced && max_peak < limit;
  if (is_within_ended_runs || add_headroom(max_peak) <= limit) return;
  // No ended job shows where its growth stops, so it is treated as if it had been killed.
  raise_first_limit(round_request(add_headroom(compute_retry_request(std::max(max_peak, limit)))),
                    prediction);
  if (!prediction.is_limit_kept) prediction.required = prediction.get_limit(0);
  prediction.basis = Basis::running_jobs;
  prediction.is_unpredictable = prediction.is_request_kept = false;
}

}  // namespace

Bytes Prediction::get_limit(size_t index) const {
  if (index < retry_sequence.size()) return retry_sequence[index];
  if (retry_sequence.empty()) return kGiB * std::exp2(index);
  return retry_sequence.back() * std::exp2(index + 1 - retry_sequence.size());
}

Prediction predict_requests(const JobFeatures& features, std::optional<Bytes> request,
                            double allocation_ratio, const UserModelView& user_model,
                            const PredictionOptions& options) {
  Prediction prediction =
      predict_from_ended_jobs(features, request, allocation_ratio, user_model, options);
  // A job that gets no reservation, or that overruns its request, is sized as at any other site.
  if (options.is_limit_kept &&
      (!prediction.is_limit_kept || prediction.recent_runs.overrun_count > 0)) {
    PredictionOptions limit_options = options;
    limit_options.is_limit_kept = false;
    prediction =
        predict_from_ended_jobs(features, request, allocation_ratio, user_model, limit_options);
  }
  cover_running_siblings(options.running_siblings, prediction);
  return prediction;
}

Prediction predict_requests(const JobAttempt& job, const UserModelView& user_model,
                            const PredictionOptions& options) {
  const JobFeatures features = extract_features(job);
  const double allocation_ratio =
      options.is_request_per_core && !job.memory.allocation
          ? estimate_allocation_ratio(complete_features(features, user_model.examples),
                                      user_model.examples)
          : get_allocation_ratio(job);
  Prediction prediction =
      predict_requests(features, get_original_request(job), allocation_ratio, user_model, options);
  prediction.resources = predict_resources(features, get_submit_time(job), user_model);
  return prediction;
}

}  // namespace jobfit::predict
