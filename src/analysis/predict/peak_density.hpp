#pragma once

#include <array>
#include <vector>

#include "analysis/predict/training_example.hpp"
#include "analysis/predict/tuning.hpp"

namespace jobfit::predict {

struct CandidateRequest {
  Bytes size;
  double exceedance_probability = 0;  // P(peak > size).
  double exceedance_time_share = 0;   // The share of expected run time with peak > size.
};

// A kernel density estimate of a job's peak, on a logarithmic grid with a spacing of 1.5%.
//
// The kernel is a Laplace distribution in log size, so one pass in each direction applies it to any
// number of points. Each kernel is a mixture of a few fixed bandwidths, which share those passes.
class PeakDensity {
 public:
  static constexpr size_t kBandwidthCount = 6;
  // A SIMD vector with the probability and the time share for each of two fixed bandwidths.
  using Lanes [[gnu::vector_size(16)]] = float;
  struct Bin {
    Lanes pairs[kBandwidthCount / 2]{};  // NOLINT(*-c-arrays): a template drops the attribute.
  };
  using KernelWeights = Bin;  // Each fixed bandwidth has its weight in both of its lanes.

  // A kernel of about `bandwidth`, mixed with a much wider one of low weight for a heavy tail.
  static KernelWeights make_kernel(double bandwidth, const Tuning& tuning);

  // The grid extends beyond `min_peak` and `max_peak`, to hold the tails of the kernels.
  PeakDensity(LogValue min_peak, LogValue max_peak);

  void add_peak(LogValue peak, double probability, double time_share, const KernelWeights& kernel);

  // Adds `probability` at sizes up to `max_size`, with the CDF (size / max_size)^shape.
  void add_power_law(LogValue max_size, double shape, double probability);

  // In ascending order of size. The last has an exceedance_probability of 0.
  std::vector<CandidateRequest> compute_candidates() const;

 private:
  size_t get_bin_index(LogValue size) const;

  int first_step_;
  std::vector<Bin> bins_;
};

}  // namespace jobfit::predict
