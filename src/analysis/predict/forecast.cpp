#include "analysis/predict/forecast.hpp"

#include "analysis/predict/weighted_peaks.hpp"

namespace jobfit::predict {
namespace {

constexpr double kNegligibleWeight = 1e-4;

// One tier's component of the mixture.
struct Component {
  WeightedSample sample;
  double weight = 0;
  SimilarityTier tier{};
};

struct Mixture {
  std::vector<Component> components;
  double prior_weight = 1;  // The weight that no component has.
};

// The components of the related or the unrelated tiers. Their weights sum to 1, if there are any.
std::vector<Component> make_components(const ForecastInput& input, bool is_related_tier,
                                       TargetField target) {
  const Tuning& tuning = input.tuning;
  std::vector<Component> components;
  double remaining = 1;
  for (size_t tier_index = 0; tier_index < kTierCount && remaining > kNegligibleWeight;
       ++tier_index) {
    const auto tier = static_cast<SimilarityTier>(tier_index);
    if (input.neighbors[tier].empty() || is_related(tier) != is_related_tier) continue;
    WeightedSample sample =
        make_weighted_sample(input.job, input.neighbors[tier], tier, target, tuning);
    const double pseudocount = tier == SimilarityTier::same_request
                                   ? tuning.same_request_pseudocount
                                   : tuning.tier_pseudocount;
    const double weight =
        remaining * sample.effective_count / (sample.effective_count + pseudocount);
    components.push_back({std::move(sample), weight, tier});
    remaining -= weight;
  }
  for (Component& component : components) component.weight /= 1 - remaining;
  return components;
}

double count_independent_examples(const std::vector<Component>& components, const Tuning& tuning) {
  double count = 0;
  for (const Component& component : components) {
    count += component.sample.independent_count /
             (1 + component.sample.extrapolation_error * tuning.extrapolation_discount);
  }
  return count;
}

// Transfers `fraction` of the mixture's prior_weight to `components`.
void add_components(Mixture& mixture, std::vector<Component> components, double fraction) {
  for (Component& component : components) {
    component.weight *= mixture.prior_weight * fraction;
    mixture.components.push_back(std::move(component));
  }
  mixture.prior_weight *= 1 - fraction;
}

Mixture make_mixture(const ForecastInput& input, TargetField target) {
  const Tuning& tuning = input.tuning;
  Mixture mixture;
  std::vector<Component> related = make_components(input, true, target);
  const double related_count =
      count_independent_examples(related, tuning) / (1 + input.neighbors.censoring);
  const double residual_weight =
      square(tuning.related_pseudocount / (tuning.related_pseudocount + related_count));
  add_components(mixture, std::move(related), (1 - residual_weight) * (1 - input.min_prior_weight));
  if (mixture.prior_weight > kNegligibleWeight) {
    // The prior always keeps some weight: the unrelated jobs that have ended are short and small.
    std::vector<Component> unrelated = make_components(input, false, target);
    const double count = count_independent_examples(unrelated, tuning);
    add_components(mixture, std::move(unrelated),
                   tuning.max_unrelated_weight * count / (count + tuning.tier_pseudocount));
  }
  if (!input.request) {
    for (Component& component : mixture.components) component.weight /= 1 - mixture.prior_weight;
    mixture.prior_weight = 0;
  }
  return mixture;
}

// The bandwidth is larger if the jobs are few, small, dispersed or unlike the new job. Only
// deviation above the mean counts: a run that used no memory says little about the upper tail.
double compute_bandwidth(const Component& component, double mean_seconds,
                         const ForecastInput& input) {
  const Tuning& tuning = input.tuning;
  if (!is_related(component.tier)) return tuning.unrelated_bandwidth;
  const WeightedSample& sample = component.sample;
  const double center = sample.compute_mean([](const WeightedPeak& point) {
    return point.peak * point.seconds;
  }) / mean_seconds;
  const double upper_deviation = sample.compute_mean(
      [&](const WeightedPeak& point) { return std::max(point.peak - center, 0.0); });
  const double mean_weight = sample.compute_mean(&WeightedPeak::weight);
  return tuning.absolute_bandwidth_mib * std::exp(to_log(kMiB) - center) +
         tuning.small_sample_bandwidth / std::max(sample.independent_count, 0.5) +
         (has_same_name(component.tier)
              ? 0
              : tuning.other_name_bandwidth / input.neighbors.other_name_count) +
         upper_deviation * (tuning.deviation_bandwidth * mean_weight +
                            tuning.censoring_bandwidth * input.neighbors.censoring) +
         tuning.extrapolation_bandwidth * sample.extrapolation_error;
}

// Returns the mean run time of the component's jobs.
double add_to_density(const Component& component, const ForecastInput& input,
                      PeakDensity& density) {
  const WeightedSample& sample = component.sample;
  const double mean_seconds = sample.compute_mean(&WeightedPeak::seconds);
  const double bandwidth = compute_bandwidth(component, mean_seconds, input);
  const PeakDensity::KernelWeights kernel = PeakDensity::make_kernel(bandwidth, input.tuning);
  const double bias = is_related(component.tier)
                          ? std::min(bandwidth, 1.0) * input.tuning.early_finisher_bias /
                                (1 + sample.effective_count / 10)
                          : 0;
  const double time_weight = input.tuning.time_weight;
  const double weight_per_second = time_weight / mean_seconds;
  for (const WeightedPeak& point : sample.points) {
    const double probability = component.weight * point.weight;
    density.add_peak(point.peak + static_cast<LogValue>(bias), probability,
                     probability * (1 - time_weight + weight_per_second * point.seconds), kernel);
  }
  return mean_seconds;
}

PeakDensity make_density(const Mixture& mixture, LogValue request) {
  LogValue min_peak =
      is_known(request) ? request : mixture.components.front().sample.points.front().peak;
  LogValue max_peak = min_peak;
  for (const Component& component : mixture.components) {
    for (const WeightedPeak& point : component.sample.points) {
      min_peak = std::min(min_peak, point.peak);
      max_peak = std::max(max_peak, point.peak);
    }
  }
  return {min_peak, max_peak};
}

// The probability of a peak above the request, counting only related jobs that show it: they used
// more than the request, or a fit to their inputs implies that this job will. One with another name
// must also have outgrown its own allocation, since its owner may know that this job is smaller.
double compute_overrun_probability(const ForecastInput& input, const Mixture& mixture,
                                   TargetField target) {
  const LogValue request = to_log(*input.request);
  double probability = 0;
  for (const Component& component : mixture.components) {
    if (!is_related(component.tier)) continue;
    probability += component.weight * component.sample.compute_mean([&](const WeightedPeak& point) {
      const LogValue past_peak = point.example->*target;
      return point.peak > request &&
             (point.input_gap > 0 ||
              (past_peak > request &&
               (has_same_name(component.tier) || past_peak > point.example->get_allocation())));
    });
  }
  return probability;
}

// The kernels put mass above `request`, but users mostly know a sufficient size. So that mass is
// discounted, except as far as past peaks exceeded `request`. Also makes `request` a candidate.
void discount_above_request(Bytes request, double overrun_probability,
                            std::vector<CandidateRequest>& candidates) {
  const auto first = std::ranges::lower_bound(candidates, request, {}, &CandidateRequest::size);
  if (first == candidates.begin() || first == candidates.end() ||
      first->exceedance_probability <= 0)
    return;
  const double discount_factor =
      std::min(kExceedanceFactor +
                   kExceedancePerOverrun * overrun_probability / first->exceedance_probability,
               1.0);
  for (CandidateRequest& candidate : std::span(first, candidates.end())) {
    candidate.exceedance_probability *= discount_factor;
    candidate.exceedance_time_share *= discount_factor;
  }
  first->size = request;
}

Bytes compute_mean_peak(std::span<const CandidateRequest> candidates) {
  double mean = 0;
  double previous_share = 1;
  for (const CandidateRequest& candidate : candidates) {
    mean += static_cast<double>(candidate.size.count()) *
            (previous_share - candidate.exceedance_time_share);
    previous_share = candidate.exceedance_time_share;
  }
  return Bytes::from_double(mean);
}

}  // namespace

Forecast compute_forecast(const ForecastInput& input, TargetField target) {
  const Mixture mixture = make_mixture(input, target);
  PeakDensity density = make_density(mixture, input.job.request);
  Forecast result;
  for (const Component& component : mixture.components) {
    result.mean_seconds +=
        add_to_density(component, input, density) * component.weight / (1 - mixture.prior_weight);
  }
  if (input.request)
    density.add_power_law(input.job.request - 0.03F, input.tuning.prior_shape,
                          mixture.prior_weight);
  result.candidates = density.compute_candidates();
  if (input.request) {
    const double overrun_probability = compute_overrun_probability(input, mixture, target);
    result.has_outgrown_request = overrun_probability > 0;
    discount_above_request(*input.request, overrun_probability, result.candidates);
  }
  result.mean_peak = compute_mean_peak(result.candidates);
  return result;
}

}  // namespace jobfit::predict
