#include "analysis/predict/weighted_peaks.hpp"

#include <ranges>

namespace jobfit::predict {
namespace {

constexpr double kCrashWeight = 0.05;
constexpr double kMinRelativeWeight = 1e-4;
constexpr double kMinVariance = 0.001;  // Of log peak, so that a perfect fit has finite weight.

// The prior for a slope of log peak.
struct SlopePrior {
  double mean;
  double max_slope;
  double damping;  // The fraction of the slope that may vanish beyond the observed range.
};

// A weighted least-squares fit of peak against -gap, which increases with the past job's size.
struct Fit {
  double gap_variance;
  double peak_variance;
  double covariance;
  double r_squared = 0;
};

Fit fit_line(const WeightedSample& sample, LogValue WeightedPeak::* gap) {
  double mean_x = 0;
  double mean_y = 0;
  Fit fit{};
  const double origin = sample.points.front().peak;
  for (const WeightedPeak& point : sample.points) {
    const double x = -(point.*gap);
    const double y = point.peak - origin;
    mean_x += point.weight * x;
    mean_y += point.weight * y;
    fit.gap_variance += point.weight * x * x;
    fit.peak_variance += point.weight * y * y;
    fit.covariance += point.weight * x * y;
  }
  fit = {std::max(fit.gap_variance - mean_x * mean_x, 0.0),
         std::max(fit.peak_variance - mean_y * mean_y, 0.0), fit.covariance - mean_x * mean_y};
  if (const double variance_product = fit.gap_variance * fit.peak_variance;
      sample.points.size() > 2 && variance_product > 0) {
    fit.r_squared = std::min(square(fit.covariance) / variance_product, 1.0);
  }
  return fit;
}

// Adjusts each peak to the new job's cores or input size. An unconstrained line extrapolates
// poorly, so the slope is bounded, and is damped beyond the observed range if the fit is poor.
void adjust_peaks(WeightedSample& sample, LogValue WeightedPeak::* gap, const SlopePrior& prior,
                  const Tuning& tuning) {
  const auto [min_gap, max_gap] = std::ranges::minmax(sample.points | std::views::transform(gap));
  if (min_gap == 0 && max_gap == 0) return;
  const Fit fit = fit_line(sample, gap);
  const auto point_count = static_cast<double>(sample.points.size());
  const double shrinkage = tuning.slope_shrinkage *
                           (fit.peak_variance * (1 - fit.r_squared) + kMinVariance / point_count);
  const double slope =
      std::clamp((fit.covariance + shrinkage * prior.mean) / (fit.gap_variance + shrinkage), 0.0,
                 prior.max_slope);

  const double extrapolated_gap = std::max(min_gap, 0.0F) + std::min(max_gap, 0.0F);
  const double damped_gap = extrapolated_gap * (1 - std::pow(fit.r_squared, 4)) * prior.damping;
  const double max_peak =
      std::ranges::max(sample.points | std::views::transform(&WeightedPeak::peak));
  const double upper_bound = prior.damping > 0
                                 ? max_peak + slope * std::max(extrapolated_gap - damped_gap, 0.0)
                                 : std::numeric_limits<double>::infinity();
  for (WeightedPeak& point : sample.points) {
    point.peak = static_cast<LogValue>(
        std::min(point.peak + slope * (point.*gap - damped_gap), upper_bound));
  }
  const double prior_weight = shrinkage / (fit.gap_variance + shrinkage);
  sample.extrapolation_error +=
      std::abs(extrapolated_gap) *
      (slope * (1 - fit.r_squared) + prior_weight * tuning.prior_slope_error);
}

LogValue subtract_or_zero(LogValue a, LogValue b) { return is_known(a - b) ? a - b : 0; }

// A past count that is only an upper bound is no evidence that the new job has fewer cores.
LogValue compute_core_gap(const JobFeatures& job, const TrainingExample& past) {
  const LogValue gap = subtract_or_zero(job.cores, past.features.cores);
  return past.has_exact_cores != 0 ? gap : std::max(gap, 0.0F);
}

double compute_request_distance(const JobFeatures& job, const TrainingExample& past) {
  return std::abs(subtract_or_zero(job.cores, past.features.cores)) +
         std::abs(subtract_or_zero(job.request, past.get_allocation())) +
         std::abs(subtract_or_zero(job.time_limit, past.features.time_limit)) / 2;
}

}  // namespace

WeightedSample make_weighted_sample(const JobFeatures& job, std::span<const Neighbor> neighbors,
                                    SimilarityTier tier, TargetField target, const Tuning& tuning) {
  WeightedSample sample;
  sample.points.reserve(neighbors.size());
  const bool uses_input_size = is_related(tier) && is_known(job.input_size);
  const double recency_scale =
      uses_input_size || !is_related(tier) ? tuning.wide_recency_scale : tuning.recency_scale;
  double newer_count = 0;
  double total_weight = 0;
  double next_start = UINT32_MAX;
  for (const auto& [example, superseding_count] : neighbors) {
    const JobFeatures& past = example->features;
    WeightedPeak point{.peak = example->*target,
                       .seconds = example->seconds,
                       .core_gap = compute_core_gap(job, *example),
                       .example = example};
    if (!has_same_name(tier) && !uses_input_size && is_known(job.request - past.request)) {
      // A job with another name contributes only the fraction of its allocation that it used.
      point.peak += job.request - example->get_allocation();
      point.core_gap = 0;
    }
    double distance = square(1 + newer_count / recency_scale) *
                      (1 + compute_request_distance(job, *example) / tuning.request_distance_scale);
    if (uses_input_size) {
      point.input_gap = subtract_or_zero(job.input_size, past.input_size);
      const double input_distance = is_known(past.input_size) ? std::abs(point.input_gap) : 1;
      distance *= square(1 + input_distance / tuning.input_distance_scale);
    }
    const double reliability = example->outcome_kind == OutcomeKind::crashed ? kCrashWeight : 1;
    const double effective_count =
        superseding_count == 0
            ? reliability
            : reliability / square(1 + superseding_count / tuning.wide_recency_scale);
    point.weight = static_cast<float>(effective_count / distance);
    sample.effective_count += effective_count;
    sample.independent_count +=
        effective_count * (example->end_time > next_start ? tuning.concurrent_weight : 1);
    next_start = example->end_time - double{example->seconds};
    newer_count += reliability;
    total_weight += point.weight;
    sample.points.push_back(point);
  }
  // Drop the points of negligible weight, to save time.
  const auto min_weight = static_cast<float>(total_weight * kMinRelativeWeight);
  std::erase_if(sample.points,
                [&](const WeightedPeak& point) { return point.weight < min_weight; });
  total_weight = sample.compute_mean([](const WeightedPeak&) { return 1.0; });
  for (WeightedPeak& point : sample.points) point.weight *= static_cast<float>(1 / total_weight);
  adjust_peaks(sample, &WeightedPeak::core_gap, {.mean = 1, .max_slope = 1}, tuning);
  if (uses_input_size) {
    adjust_peaks(sample, &WeightedPeak::input_gap,
                 {tuning.input_slope_prior, 1.5, tuning.input_slope_damping}, tuning);
  }
  return sample;
}

}  // namespace jobfit::predict
