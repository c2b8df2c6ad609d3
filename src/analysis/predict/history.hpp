#pragma once

#include <array>
#include <span>
#include <vector>

#include "analysis/predict/training_example.hpp"

namespace jobfit::predict {

// The number of recent jobs from which the site model is computed.
inline constexpr size_t kSiteWindowSize = 2000;

// Examples in order of end time, in bounded space: all recent ones, and a few older ones for each
// name, so that one large burst does not evict a job that runs once a month.
class UserHistory {
 public:
  UserHistory() = default;
  explicit UserHistory(std::vector<TrainingExample> sorted_examples)
      : examples_(std::move(sorted_examples)) {}

  // `example` must not have ended before any stored example.
  void add_example(const TrainingExample& example);

  // `examples` may be in any order. Each replaces a stored example of the same job.
  void merge_examples(std::vector<TrainingExample> examples);

  std::span<const TrainingExample> examples() const { return examples_; }

 private:
  void downsample_examples();

  std::vector<TrainingExample> examples_;
  size_t adds_until_downsample_ = 0;  // Amortizes the cost of downsampling.
};

// Statistics of all of a site's jobs. No hash in it identifies a name, so every user may read it.
struct SiteModel {
  std::vector<TrainingExample> examples;  // A few for each name pattern, by end time.
  double mean_byte_seconds = 0;           // A moving average over recent jobs.
  double job_count = 0;                   // In that average.
  double log_penalty_scale = 0;           // The log of a factor on the safe kill penalty.
  double log_time_penalty_scale = 0;      // The same for the penalty of a time underestimate.

  void update_mean(const TrainingExample& example);  // Updates mean_byte_seconds.
  std::uint32_t get_last_end_time() const {
    return examples.empty() ? 0 : examples.back().end_time;
  }
};

// The inputs of a prediction for one user.
struct UserModelView {
  std::span<const TrainingExample> examples;
  const SiteModel& site;
};

// Counts hashes without allocating. A collision only causes examples to be dropped earlier.
class HashCounter {
 public:
  // Returns the previous count of `hash`, which saturates at 255.
  int increment_count(FeatureHash hash) {
    std::uint8_t& count = counts_[(hash * 2654435761U) >> 20];
    return count == UINT8_MAX ? count : count++;
  }

 private:
  std::array<std::uint8_t, 4096> counts_{};
};

}  // namespace jobfit::predict
