#include "analysis/predict/peak_density.hpp"

#include <bit>
#include <numbers>
#include <span>

namespace jobfit::predict {
namespace {

constexpr int kStepsPerDoubling = 48;
constexpr double kStep = std::numbers::ln2 / kStepsPerDoubling;
constexpr int kMinStep = 25 * kStepsPerDoubling;  // 32 MiB; a shell may not start in less.
constexpr int kMaxStep = 54 * kStepsPerDoubling;  // 16 PiB.
constexpr double kMinBandwidth = 0.006;
constexpr double kBandwidthRatio = 2.4;

int to_grid_step(LogValue size) {
  constexpr auto kInverseStep = static_cast<float>(1 / kStep);
  return static_cast<int>(std::clamp<float>(size * kInverseStep + 1, kMinStep, kMaxStep));
}

// The sizes from kMinStep, rounded up to six significant bits for readability: 39G, 1184M.
std::span<const Bytes> get_grid_sizes() {
  static const auto kSizes = [] {
    std::vector<Bytes> sizes;
    for (int grid_step = kMinStep; grid_step <= kMaxStep; ++grid_step) {
      const Bytes exact =
          Bytes::from_double(std::exp2(static_cast<double>(grid_step) / kStepsPerDoubling));
      const auto magnitude = std::bit_floor(static_cast<std::uint64_t>(exact.count()));
      sizes.push_back(round_up(exact, Bytes(static_cast<std::int64_t>(magnitude / 32))));
    }
    return sizes;
  }();
  return kSizes;
}

void add_to_lanes(PeakDensity::Bin& bin, size_t bandwidth_index, double value) {
  for (const size_t lane : {bandwidth_index % 2 * 2, bandwidth_index % 2 * 2 + 1})
    bin.pairs[bandwidth_index / 2][lane] += static_cast<float>(value);
}

// The factor by which the kernel of each fixed bandwidth falls in one grid step.
PeakDensity::Bin compute_decay() {
  PeakDensity::Bin decay;
  for (size_t index = 0; index < PeakDensity::kBandwidthCount; ++index)
    add_to_lanes(decay, index,
                 std::exp(-kStep / (kMinBandwidth * std::pow(kBandwidthRatio, index))));
  return decay;
}

void add_bandwidth(PeakDensity::KernelWeights& kernel, double bandwidth, double weight) {
  const double position =
      std::clamp(std::log(bandwidth / kMinBandwidth) / std::log(kBandwidthRatio), 0.0,
                 PeakDensity::kBandwidthCount - 1.001);
  const auto index = static_cast<size_t>(position);
  const double fraction = position - static_cast<double>(index);
  add_to_lanes(kernel, index, weight * (1 - fraction));
  add_to_lanes(kernel, index + 1, weight * fraction);
}

}  // namespace

PeakDensity::KernelWeights PeakDensity::make_kernel(double bandwidth, const Tuning& tuning) {
  KernelWeights kernel{};
  add_bandwidth(kernel, bandwidth, 1 - tuning.tail_weight);
  add_bandwidth(kernel, bandwidth * tuning.tail_bandwidth_ratio, tuning.tail_weight);
  return kernel;
}

PeakDensity::PeakDensity(LogValue min_peak, LogValue max_peak)
    : first_step_(to_grid_step(min_peak - 0.3F)),
      bins_(to_grid_step(max_peak + 2) - first_step_ + 1) {}

size_t PeakDensity::get_bin_index(LogValue size) const {
  return std::clamp<std::ptrdiff_t>(to_grid_step(size) - first_step_, 0, std::ssize(bins_) - 1);
}

void PeakDensity::add_peak(LogValue peak, double probability, double time_share,
                           const KernelWeights& kernel) {
  const auto count = static_cast<float>(probability);
  const auto time = static_cast<float>(time_share);
  Bin& bin = bins_[get_bin_index(peak)];
  for (size_t pair = 0; pair < std::size(bin.pairs); ++pair)
    bin.pairs[pair] += kernel.pairs[pair] * Lanes{count, time, count, time};
}

void PeakDensity::add_power_law(LogValue max_size, double shape, double probability) {
  const auto decay = static_cast<float>(std::exp(-shape * kStep));
  Lanes remaining{static_cast<float>(probability), static_cast<float>(probability)};
  for (size_t index = get_bin_index(max_size); index > 0; --index, remaining *= decay)
    bins_[index].pairs[0] += remaining * (1 - decay);
  bins_.front().pairs[0] += remaining;
}

// With decay d, a kernel has d^k / (1 + d) of its mass more than k steps up, and likewise down. The
// mass above a step is that of the points above it, plus the upper tails of the points below it,
// minus the lower tails of the points above it.
std::vector<CandidateRequest> PeakDensity::compute_candidates() const {
  static const Bin kDecay = compute_decay();
  Bin tail_weight;
  for (size_t pair = 0; pair < std::size(kDecay.pairs); ++pair)
    tail_weight.pairs[pair] = kDecay.pairs[pair] / (1 + kDecay.pairs[pair]);
  // Moves `tails` one step on, to `bin`, and returns their total.
  const auto advance_tails = [&](Bin& tails, const Bin& bin) {
    constexpr float kEpsilon = 1e-20F;  // Avoids denormal numbers, which are slow.
    Lanes total{};
#pragma GCC unroll 3
    for (size_t pair = 0; pair < std::size(bin.pairs); ++pair) {
      total += tails.pairs[pair] = tails.pairs[pair] * kDecay.pairs[pair] +
                                   (bin.pairs[pair] * tail_weight.pairs[pair] + kEpsilon);
    }
    return total;
  };
  const auto add_mass = [](CandidateRequest& candidate, Lanes mass) {
    candidate.exceedance_probability += mass[0] + mass[2];
    candidate.exceedance_time_share += mass[1] + mass[3];
  };
  const std::span sizes = get_grid_sizes().subspan(first_step_ - kMinStep);
  std::vector<CandidateRequest> candidates(bins_.size());
  Bin upper_tails;
  for (size_t i = 0; i + 1 < bins_.size(); ++i) {
    candidates[i].size = sizes[i];
    add_mass(candidates[i], advance_tails(upper_tails, bins_[i]));
  }
  candidates.back().size = sizes[bins_.size() - 1];
  Bin lower_tails;
  Lanes mass_above{};
  for (size_t i = bins_.size() - 1; i > 0; --i) {
    mass_above += bins_[i].pairs[0] + bins_[i].pairs[1] + bins_[i].pairs[2];
    add_mass(candidates[i - 1], mass_above - advance_tails(lower_tails, bins_[i]));
  }
  return candidates;
}

}  // namespace jobfit::predict
