#pragma once

// The predictor's constants, one set for every site. `./dev tune` adjusts those of Tuning.
// Distances and bandwidths are differences of natural logarithms, so 0.1 is about 10%.

namespace jobfit::predict {

struct Tuning {
  // A tier with n effective examples gets n / (n + pseudocount) of the probability mass that the
  // more similar tiers leave.
  double same_request_pseudocount = 1.6;
  double tier_pseudocount = 1.3;
  // With n related examples, (pseudocount / (n + pseudocount))^2 of the mass is left to unrelated
  // jobs and the prior. Each example counts as 1 / (1 + discount × extrapolation_error).
  double related_pseudocount = 0.32;
  double extrapolation_discount = 1;
  // The count of an example that ran at the same time as the next one, as array elements do.
  double concurrent_weight = 0.9;
  // The least mass that the related jobs leave: after one burst of them, and for each unit by which
  // the input is larger than theirs.
  double burst_novelty = 0.08;
  double input_novelty = 0.094;
  // The unrelated jobs' largest share of that remainder. The prior has the rest.
  double max_unrelated_weight = 0.75;

  // The distances at which an example's weight falls to 1/4, or to 1/2 for request_distance_scale.
  double recency_scale = 48;
  double wide_recency_scale = 80;
  double input_distance_scale = 0.04;
  double request_distance_scale = 0.24;

  // The slopes of log peak are fitted, and shrunk towards a prior in proportion to the residuals.
  double input_slope_prior = 0.16;
  double slope_shrinkage = 0.08;
  double prior_slope_error = 0.067;
  double input_slope_damping = 0.72;  // Beyond the observed input sizes.

  // The kernel around each past peak. See compute_bandwidth and PeakDensity::make_kernel.
  double absolute_bandwidth_mib = 2.3;
  double small_sample_bandwidth = 0.03;
  double other_name_bandwidth = 0.2;
  double deviation_bandwidth = 0.15;
  double censoring_bandwidth = 0.8;
  double extrapolation_bandwidth = 2.5;
  double unrelated_bandwidth = 0.25;
  double tail_weight = 0.064;
  double tail_bandwidth_ratio = 10;
  double early_finisher_bias = 0.1;  // In bandwidths: the small jobs of a burst end first.

  // Interpolates an example's time share between its count (0) and its run time (1).
  double time_weight = 0.5;
  // The prior, given only a request: P(peak < x × request) = x^prior_shape.
  double prior_shape = 1;

  // What `safe` charges for a kill: the lost run time multiplied by this many mean peaks, plus
  // this many times the GiB-hours of the site's mean job.
  double work_kill_penalty = 0.67;
  double site_kill_penalty = 5;
  double lean_kill_penalty = 0.1;  // Replaces work_kill_penalty under `lean`.
  // `safe` never exceeds this kill probability for one job, whatever the memory cost.
  double max_kill_probability = 0.1;
};

inline constexpr Tuning kDefaultTuning;

// The rest state the policies' goals, and are not searched.

// The kernels' mass above a request that no similar job has outgrown is multiplied by this factor.
inline constexpr double kExceedanceFactor = 0.04;
// It grows by this multiple of the share of that mass which real overruns account for.
inline constexpr double kExceedancePerOverrun = 6.5;
// Feedback scales the `safe` penalty until changed requests are killed at the target rate.
inline constexpr double kTargetKillRate = 0.007;
inline constexpr double kFeedbackGain = 0.25;
// Under a kept limit, the share of the expected run time that may be spent above the reservation.
inline constexpr double kReservationExceedance = 0.25;

}  // namespace jobfit::predict
