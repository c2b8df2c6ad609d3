#include "analysis/predict/time_estimate.hpp"

#include <ranges>

#include "analysis/predict/bitwise_equality.hpp"

namespace jobfit::predict {
namespace {

// docs/cores-and-time.md says how these constants were chosen.
// The log of the factor by which each difference lowers the weight of a past job.
constexpr float kWeakPenalty = 1.4F;    // Its name, name pattern, cores or memory request.
constexpr float kStrongPenalty = 2.6F;  // Its time limit or queue, or that it did not complete.
constexpr float kRankExponent = 0.1F;   // Of its position, newest first.
constexpr float kAgePenalty = 3.0F;     // Half of it applies at kAgeScale.
constexpr float kAgeScale = 6 * 3600;
// A job with twice the time limit runs 2^kLimitExponent times as long.
constexpr float kLimitExponent = 0.75F;
constexpr double kBandwidth = 0.05;

// The prior, given only a limit: P(run time < x × limit) = x^kPriorShape.
constexpr double kPriorWeight = 0.5;
constexpr double kPriorShape = 0.17;

// An underestimate costs this much accuracy, times the site's scale.
constexpr double kMinUnderestimatePenalty = 0.6;
constexpr double kTargetUnderestimateRate = 0.026;
// The gain falls as outcomes accumulate, since one array can add thousands of underestimates.
constexpr double kInitialGain = 0.08;
constexpr double kGainCountScale = 300;
constexpr double kGainExponent = 0.7;
constexpr double kMaxLogPenaltyScale = 3.5;

constexpr int kMaxExampleCount = 96;
constexpr int kMaxUnrelatedCount = 16;

// Bin i holds run times near limit × exp(-i × kBinWidth).
constexpr size_t kBinCount = 128;
constexpr double kBinWidth = 0.06;
using Histogram = std::array<double, kBinCount>;

// Jobs without a name have a pattern for each memory request, which says little about run time.
bool has_similar_name(const JobFeatures& a, const JobFeatures& b) {
  return a.name_pattern == b.name_pattern || a.name == b.name;
}

void add_example(const JobFeatures& job, std::uint32_t submit_time, const TrainingExample& example,
                 int rank, Histogram& histogram) {
  const JobFeatures& past = example.features;
  const LogValue run_time = std::log(example.seconds);
  const bool has_timed_out = (example.run_flags & (run_flag::kTimedOut | run_flag::kHung)) != 0;
  const bool has_failed = (example.run_flags & run_flag::kCompleted) == 0 && !has_timed_out;
  const auto weak_count =
      std::ranges::count(std::array{past.name != job.name, !has_similar_name(past, job),
                                    !is_bitwise_equal(past.cores, job.cores),
                                    !is_bitwise_equal(past.request, job.request)},
                         true);
  const auto strong_count =
      std::ranges::count(std::array{!is_bitwise_equal(past.time_limit, job.time_limit),
                                    past.queue != job.queue, has_failed},
                         true);
  const auto age = static_cast<float>(submit_time - std::min(example.end_time, submit_time));
  const float penalty = kWeakPenalty * static_cast<float>(weak_count) +
                        kStrongPenalty * static_cast<float>(strong_count) +
                        kRankExponent * std::log1p(static_cast<float>(rank)) +
                        kAgePenalty * age / (age + kAgeScale);

  const LogValue limit_gap = is_known(past.time_limit) ? job.time_limit - past.time_limit : 0;
  const LogValue scaled_time =
      run_time + kLimitExponent * limit_gap + std::fmax(job.input_size - past.input_size, 0.0F);
  const double distance =
      has_timed_out || run_time >= past.time_limit ? 0 : (job.time_limit - scaled_time) / kBinWidth;
  histogram[static_cast<size_t>(std::clamp(distance, 0.0, kBinCount - 1.0))] += std::exp(-penalty);
}

// result[i] is the sum over j of histogram[j] × decay^|i - j|.
Histogram convolve_exponential(const Histogram& histogram, double decay) {
  Histogram result;
  double sum = 0;
  for (size_t index = 0; index < kBinCount; ++index)
    result[index] = sum = sum * decay + histogram[index];
  sum = 0;
  for (size_t index = kBinCount; index-- > 0;) {
    result[index] += sum * decay;
    sum = sum * decay + histogram[index];
  }
  return result;
}

// Applies a Laplace kernel to the examples, and adds the prior.
Histogram compute_density(const Histogram& histogram) {
  const double decay = std::exp(-kBinWidth / kBandwidth);
  Histogram density = convolve_exponential(histogram, decay);
  const double prior_decay = std::exp(-kPriorShape * kBinWidth);
  double prior = kPriorWeight * (1 - prior_decay) / (1 - std::pow(prior_decay, kBinCount));
  for (double& weight : density) {
    weight = weight * (1 - decay) / (1 + decay) + prior;
    prior *= prior_decay;
  }
  // No job outlasts its limit, so the kernels' mass beyond it is at the limit.
  double overflow = 0;
  for (const double weight : histogram | std::views::reverse)
    overflow = (overflow + weight) * decay;
  density[0] += overflow / (1 + decay);
  return density;
}

}  // namespace

// Selects the estimate that maximizes the expected accuracy, min / max of estimate and run time,
// less a penalty times the probability of an underestimate.
std::optional<Seconds> estimate_run_time(const JobFeatures& job, std::uint32_t submit_time,
                                         std::span<const TrainingExample> examples,
                                         double log_penalty_scale) {
  if (!is_known(job.time_limit)) return std::nullopt;
  Histogram histogram{};
  int count = 0;
  for (const bool is_related : {true, false}) {
    const int max_count =
        is_related ? kMaxExampleCount : std::min(count + kMaxUnrelatedCount, kMaxExampleCount);
    for (const TrainingExample& example : examples | std::views::reverse) {
      if (count == max_count) break;
      if ((example.run_flags & run_flag::kHasRunTime) != 0 &&
          has_similar_name(example.features, job) == is_related) {
        add_example(job, submit_time, example, count++, histogram);
      }
    }
  }
  if (count == 0) return std::nullopt;

  const Histogram density = compute_density(histogram);
  Histogram utility = convolve_exponential(density, std::exp(-kBinWidth));
  const double penalty = kMinUnderestimatePenalty * std::exp(log_penalty_scale);
  double longer_weight = 0;
  for (size_t index = 0; index < kBinCount; ++index) {
    utility[index] -= penalty * longer_weight;
    longer_weight += density[index];
  }
  const auto best_index = std::ranges::max_element(utility) - utility.begin();
  if (best_index == 0) return std::nullopt;
  return Seconds(std::ceil(std::exp(job.time_limit - static_cast<double>(best_index) * kBinWidth)));
}

bool is_underestimate(std::optional<Seconds> estimate, const TrainingExample& example) {
  return estimate && estimate->count() < example.seconds;
}

void TimePenaltyFeedback::add_outcome(bool was_underestimated) {
  const double gain =
      kInitialGain / std::pow(1 + outcome_count_++ / kGainCountScale, kGainExponent);
  const double error = (was_underestimated ? 1 : 0) - kTargetUnderestimateRate;
  log_scale_ = std::clamp(log_scale_ + gain * error, 0.0, kMaxLogPenaltyScale);
}

}  // namespace jobfit::predict
