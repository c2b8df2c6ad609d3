#include "analysis/predict/similarity_tiers.hpp"

#include <ranges>

#include "analysis/predict/bitwise_equality.hpp"
#include "model/request_rounding.hpp"

namespace jobfit::predict {
namespace {

constexpr size_t kMaxTierSize = 64;
constexpr size_t kMaxTierSizeWithInput = 512;  // Few have a similar input size.
constexpr int kMaxCountPerOtherName = 12;

SimilarityTier classify_similarity(const JobFeatures& past, const JobFeatures& job) {
  const bool has_same_cores = is_bitwise_equal(past.cores, job.cores);
  const bool has_same_request = has_same_cores && is_bitwise_equal(past.request, job.request);
  if (past.name_pattern != job.name_pattern)
    return has_same_request ? SimilarityTier::same_user_and_request : SimilarityTier::same_user;
  if (past.name != job.name) {
    return has_same_request ? SimilarityTier::same_pattern_and_request
                            : SimilarityTier::same_pattern;
  }
  if (!has_same_cores) return SimilarityTier::same_name;
  return has_same_request && past.queue == job.queue &&
                 is_bitwise_equal(past.time_limit, job.time_limit)
             ? SimilarityTier::same_request
             : SimilarityTier::same_name_and_cores;
}

bool is_completed(const TrainingExample& example) {
  return example.has_memory() ? example.outcome_kind == OutcomeKind::completed
                              : (example.run_flags & run_flag::kCompleted) != 0;
}

// A killed job's demand is an estimate, which a later completed run replaces unless its peak was
// far lower. If that run has no peak, its allocation was enough.
bool resolves_kill(const TrainingExample* next_completed, const TrainingExample& example) {
  return is_kill(example.outcome_kind) && next_completed != nullptr &&
         !(next_completed->features.input_size < example.features.input_size - 0.1F) &&
         (next_completed->has_memory()
              ? compute_retry_request(to_bytes(next_completed->enforced)) >
                    to_bytes(example.enforced)
              : !(next_completed->get_allocation() > example.get_allocation()));
}

// A kill shows only that one job needed more, so it says nothing about the size of unrelated jobs.
bool describes_other_jobs(const TrainingExample& example) {
  return example.has_memory() && !is_kill(example.outcome_kind);
}

}  // namespace

NeighborsByTier find_neighbors(const JobFeatures& job, const UserModelView& user_model) {
  NeighborsByTier neighbors;
  const size_t max_related_size = is_known(job.input_size) ? kMaxTierSizeWithInput : kMaxTierSize;
  const auto add_neighbor = [&](SimilarityTier tier, const TrainingExample& example,
                                int later_count) {
    auto& members = neighbors.tiers[std::to_underlying(tier)];
    const size_t max_size = is_related(tier) ? max_related_size : kMaxTierSize;
    if (members.empty()) members.reserve(max_size);
    const int superseding_count = std::max(later_count - static_cast<int>(members.size()), 0);
    if (members.size() < max_size) members.push_back({&example, superseding_count});
  };

  HashCounter other_names;
  HashCounter other_patterns;
  double first_start = UINT32_MAX;
  size_t peak_count = 0;
  const TrainingExample* next_completed = nullptr;  // With the same name as `job`.
  for (const TrainingExample& example : user_model.examples | std::views::reverse) {
    const JobFeatures& past = example.features;
    peak_count += example.has_memory() ? 1 : 0;
    if (past.name_pattern != job.name_pattern) {
      if (!describes_other_jobs(example)) continue;
      const int seen_count = other_patterns.increment_count(past.name_pattern);
      if (seen_count < kMaxCountPerOtherPattern)
        add_neighbor(classify_similarity(past, job), example, 0);
      neighbors.other_pattern_count += seen_count == 0 ? 1 : 0;
      continue;
    }
    if (past.name == job.name) {
      if (resolves_kill(next_completed, example)) continue;
      if (is_completed(example)) next_completed = &example;
    }
    if (!example.has_memory()) continue;
    neighbors.max_seconds = std::max<double>(neighbors.max_seconds, example.seconds);
    first_start = std::min(first_start, example.end_time - double{example.seconds});
    if (past.name != job.name) {
      const int seen_count = other_names.increment_count(past.name);
      neighbors.other_name_count += seen_count == 0 ? 1 : 0;
      if (seen_count >= kMaxCountPerOtherName) continue;
    }
    add_neighbor(classify_similarity(past, job), example, neighbors.related_count++);
    neighbors.completed_count += example.outcome_kind == OutcomeKind::completed ? 1 : 0;
    neighbors.has_inflated_usage |= example.enforced > example.required + 0.05F;
  }
  if (neighbors.max_seconds > 0) {
    neighbors.censoring =
        neighbors.max_seconds / (user_model.examples.back().end_time - first_start);
  }

  // The site's jobs are used only for a user with little history.
  if (peak_count >= kMaxTierSize) return neighbors;
  HashCounter site_patterns;
  int site_pattern_count = 0;
  for (const TrainingExample& example : user_model.site.examples | std::views::reverse) {
    const auto is_duplicate = [&](const TrainingExample& user_example) {
      return user_example.end_time == example.end_time && user_example.enforced == example.enforced;
    };
    if (!describes_other_jobs(example) || std::ranges::any_of(user_model.examples, is_duplicate))
      continue;
    const int seen_count = site_patterns.increment_count(example.features.name_pattern);
    if (seen_count < kMaxCountPerOtherPattern) add_neighbor(SimilarityTier::any_user, example, 0);
    site_pattern_count += seen_count == 0 ? 1 : 0;
  }
  neighbors.other_pattern_count = std::max(neighbors.other_pattern_count, site_pattern_count);
  return neighbors;
}

}  // namespace jobfit::predict
