#include "analysis/predict/history.hpp"

#include <ranges>

#include "analysis/predict/retention.hpp"

namespace jobfit::predict {
namespace {

// Schedulers reuse ids, though not within a day.
bool is_duplicate_example(const TrainingExample& a, const TrainingExample& b) {
  return a.id == b.id &&
         std::max(a.end_time, b.end_time) - std::min(a.end_time, b.end_time) < 86400;
}

}  // namespace

void UserHistory::add_example(const TrainingExample& example) {
  if (adds_until_downsample_ == 0) downsample_examples();
  --adds_until_downsample_;
  examples_.push_back(example);
}

void UserHistory::merge_examples(std::vector<TrainingExample> examples) {
  if (!examples_.empty()) {
    std::ranges::sort(examples, {}, &TrainingExample::id);
    std::erase_if(examples_, [&](const TrainingExample& old) {
      const auto same_id = std::ranges::equal_range(examples, old.id, {}, &TrainingExample::id);
      return old.id != 0 &&
             std::ranges::any_of(same_id, std::bind_front(is_duplicate_example, old));
    });
  }
  examples_.append_range(examples);
  std::ranges::stable_sort(examples_, {}, &TrainingExample::end_time);
  downsample_examples();
}

void SiteModel::update_mean(const TrainingExample& example) {
  job_count = std::min<double>(job_count + 1, kSiteWindowSize);
  mean_byte_seconds +=
      (std::exp(example.enforced) * double{example.seconds} - mean_byte_seconds) / job_count;
}

void UserHistory::downsample_examples() {
  struct Budget {
    HashCounter name_counts;
    HashCounter pattern_counts;
    int total_cost = 0;
  };
  // Examples without memory data have their own budget, so that they evict none of the others.
  std::array<Budget, 2> budgets;
  auto output = examples_.rbegin();
  for (const TrainingExample& example : examples_ | std::views::reverse) {
    auto& [name_counts, pattern_counts, total_cost] = budgets[example.has_memory() ? 0 : 1];
    if (total_cost >= kCostBudget * 2) continue;
    const bool is_rare =
        name_counts.increment_count(get_retention_key(example.features)) < kMaxOldCountPerName &&
        pattern_counts.increment_count(example.features.name_pattern) < kMaxOldCountPerPattern;
    if (!is_rare && total_cost >= kCostBudget) continue;
    total_cost += get_retention_cost(example);
    *output++ = example;
  }
  examples_.erase(examples_.begin(), output.base());
  adds_until_downsample_ = examples_.size() / 8 + 16;
}

}  // namespace jobfit::predict
