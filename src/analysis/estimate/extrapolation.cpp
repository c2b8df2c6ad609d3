#include "analysis/estimate/extrapolation.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

namespace jobfit {
namespace {

// The run-to-run variation of a peak, in bytes: library and stack pages, and allocator overhead.
double estimate_noise(const Trial& trial) { return (kKiB * 80 + trial.peak * 0.002) / kByte; }

// The constant model, or an integer exponent, is accepted up to this residual_norm.
constexpr double kMaxResidualNorm = 5;

// An exponent this close to an integer is rounded. The bounds still cover it: it may be n log n.
constexpr double kExponentTolerance = 0.1;

struct Fit {
  GrowthModel model;
  double residual_norm = 0;  // The L2 norm of the residuals, in units of noise.
  Bytes standard_error;      // At the target size.
};

// Weighted least squares. Sizes are scaled to the largest trial, so that no power overflows.
Fit fit_model(double exponent, std::span<const Trial> trials, double size) {
  const double scale = trials.back().size;
  const auto to_x = [&](double value) { return std::pow(value / scale, exponent); };
  const auto sum_weighted = [&](const auto& term) {
    double sum = 0;
    for (const Trial& trial : trials) {
      sum += term(to_x(trial.size), trial.peak / kByte) / std::pow(estimate_noise(trial), 2);
    }
    return sum;
  };
  const double total_weight = sum_weighted([](double, double) { return 1.0; });
  const double mean_x = sum_weighted([](double x, double) { return x; }) / total_weight;
  const double mean_y = sum_weighted([](double, double y) { return y; }) / total_weight;
  const double sum_of_squares =
      sum_weighted([&](double x, double) { return std::pow(x - mean_x, 2); });
  const double covariance =
      sum_weighted([&](double x, double y) { return (x - mean_x) * (y - mean_y); });
  const double slope = exponent == 0 ? 0 : std::max(covariance / sum_of_squares, 0.0);
  const double intercept = mean_y - slope * mean_x;
  const double leverage = exponent == 0 ? 0 : std::pow(to_x(size) - mean_x, 2) / sum_of_squares;
  return {{exponent, Bytes::from_double(intercept), slope / std::pow(scale, exponent)},
          std::sqrt(sum_weighted(
              [&](double x, double y) { return std::pow(y - intercept - slope * x, 2); })),
          Bytes::from_double(std::sqrt(1 / total_weight + leverage))};
}

std::vector<Fit> fit_models(std::span<const double> exponents, std::span<const Trial> trials,
                            double size) {
  std::vector<Fit> fits(exponents.size());
  std::ranges::transform(exponents, fits.begin(),
                         [&](double exponent) { return fit_model(exponent, trials, size); });
  std::ranges::stable_sort(fits, {}, &Fit::residual_norm);
  return fits;
}

// The trials show no growth, but the upper bound allows for linear growth below the noise.
Extrapolation extrapolate_constant(const Fit& constant_fit, std::span<const Trial> trials,
                                   double size) {
  const Fit linear_fit = fit_model(1, trials, size);
  const Bytes max_peak = std::ranges::max(trials, {}, &Trial::peak).peak;
  return {constant_fit.model, constant_fit.model.intercept,
          constant_fit.model.intercept - constant_fit.standard_error * 2,
          std::max(linear_fit.model.predict_peak(size), max_peak) + linear_fit.standard_error * 2};
}

double compute_max_relative_error(const GrowthModel& model, std::span<const Trial> trials) {
  double max_error = 0;
  for (const Trial& trial : trials) {
    max_error = std::max(max_error, std::abs(model.predict_peak(trial.size) / trial.peak - 1));
  }
  return max_error;
}

Result<Extrapolation> extrapolate_growth(std::span<const Trial> trials, double size) {
  std::vector<double> exponents;
  for (int hundredths = 10; hundredths <= 400; ++hundredths)
    exponents.push_back(hundredths / 100.0);
  const std::vector<Fit> power_fits = fit_models(exponents, trials, size);
  const std::vector<Fit> integer_fits = fit_models(std::array{1.0, 2.0, 3.0}, trials, size);
  const Fit& power_fit = power_fits.front();
  const Fit& integer_fit = integer_fits.front();
  if (compute_max_relative_error(power_fit.model, trials) > 0.1) {
    return make_error("no constant, linear or power law fits the peaks; add a larger trial");
  }
  // No smooth model fits a program that grows its buffers in steps, so scale the noise to match.
  const double noise_scale = std::max(power_fit.residual_norm, 1.0);
  const auto is_near_integer = [&](const Fit& fit) {
    return std::abs(fit.model.exponent - integer_fit.model.exponent) <= kExponentTolerance;
  };
  // A free exponent fits any three trials exactly, and amplifies their noise.
  const bool uses_integer_exponent =
      integer_fit.residual_norm <= std::max(kMaxResidualNorm, noise_scale * 1.5) ||
      is_near_integer(power_fit);
  const Fit& best = uses_integer_exponent ? integer_fit : power_fit;
  const Bytes peak = best.model.predict_peak(size);
  Extrapolation result{best.model, peak, peak * 0.97, peak * 1.03};
  const auto extend_bounds = [&](const Fit& fit) {
    result.lower_bound = std::min(result.lower_bound,
                                  fit.model.predict_peak(size) - fit.standard_error * noise_scale);
    result.upper_bound = std::max(result.upper_bound,
                                  fit.model.predict_peak(size) + fit.standard_error * noise_scale);
  };
  for (const Fit& fit : power_fits) {
    if (fit.residual_norm <= noise_scale * 2 && (!uses_integer_exponent || is_near_integer(fit)))
      extend_bounds(fit);
  }
  for (const Fit& fit : integer_fits) {
    if (uses_integer_exponent &&
        fit.residual_norm <= std::hypot(integer_fit.residual_norm, noise_scale * 2))
      extend_bounds(fit);
  }
  return result;
}

}  // namespace

Bytes GrowthModel::predict_peak(double size) const {
  return intercept + Bytes::from_double(coefficient * std::pow(size, exponent));
}

Result<Extrapolation> extrapolate_peak(std::span<const Trial> trials, double size) {
  if (trials.size() < 3) {
    return make_error("three trials of different sizes are required, and there {}",
                      std::array{"are none", "is one", "are two"}[trials.size()]);
  }
  const Fit constant_fit = fit_model(0, trials, size);
  auto result = constant_fit.residual_norm <= kMaxResidualNorm
                    ? extrapolate_constant(constant_fit, trials, size)
                    : extrapolate_growth(trials, size);
  if (!result) return result;
  result->lower_bound = std::max(result->lower_bound, Bytes());
  if (result->upper_bound > result->lower_bound * 2 &&
      result->upper_bound - result->lower_bound > kMiB * 64) {
    return make_error("the estimate ranges from {} to {}; add a trial of size {:.3g}",
                      result->lower_bound, result->upper_bound,
                      std::min(trials.back().size * 4, std::sqrt(trials.back().size * size)));
  }
  return result;
}

}  // namespace jobfit
