#pragma once

#include <array>
#include <vector>

#include "analysis/predict/history.hpp"

namespace jobfit::predict {

// The similarity of a past job to a new one, most similar first. Each past job is in one tier.
enum class SimilarityTier : size_t {
  same_request,  // Also the same name, queue, cores and time limit.
  same_name_and_cores,
  same_name,
  same_pattern_and_request,  // Another name, with the same cores.
  same_pattern,
  same_user_and_request,  // Another name pattern, with the same cores.
  same_user,
  any_user,
};
inline constexpr size_t kTierCount = std::to_underlying(SimilarityTier::any_user) + 1;

constexpr bool has_same_name(SimilarityTier tier) { return tier <= SimilarityTier::same_name; }
constexpr bool is_related(SimilarityTier tier) { return tier <= SimilarityTier::same_pattern; }

inline constexpr int kMaxCountPerOtherPattern = 3;

// The size to predict: TrainingExample::required or TrainingExample::enforced.
using TargetField = LogValue TrainingExample::*;

struct Neighbor {
  const TrainingExample* example;
  int superseding_count;  // Later jobs with its name pattern, outside its tier.
};

// The past jobs in each tier, newest first. Each other name and name pattern contributes only its
// last few jobs, so that one burst cannot dominate a tier.
struct NeighborsByTier {
  std::array<std::vector<Neighbor>, kTierCount> tiers;
  int related_count = 0;
  int completed_count = 0;          // Of the related jobs.
  bool has_inflated_usage = false;  // A related job's `enforced` is over 5% above its `required`.
  double max_seconds = 0;           // The longest related run time.
  // max_seconds divided by the time since the first related run started. Near 1, longer runs have
  // not ended yet (right censoring), and those tend to have the larger peaks.
  double censoring = 0;
  int other_name_count = 0;     // With the job's name pattern.
  int other_pattern_count = 0;  // The larger of the user's count and the site's.

  const std::vector<Neighbor>& operator[](SimilarityTier tier) const {
    return tiers[std::to_underlying(tier)];
  }
};

// Examples without a peak are in no tier.
NeighborsByTier find_neighbors(const JobFeatures& job, const UserModelView& user_model);

}  // namespace jobfit::predict
