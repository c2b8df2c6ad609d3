#include "analysis/predict/training_set.hpp"

#include <bit>
#include <ranges>
#include <unordered_map>

#include "analysis/predict/predict.hpp"
#include "analysis/predict/retention.hpp"
#include "analysis/predict/time_estimate.hpp"

namespace jobfit::predict {
namespace {

using Entry = TrainingSet::Entry;

constexpr size_t kFeedbackCount = 500;  // Each costs a prediction.

// These exceed the limits of UserHistory and SiteModel. The surplus entries replace those that
// remove_entry removes.
constexpr int kRecentCostBudget = kCostBudget * 5 / 4;
constexpr int kRareCostBudget = kCostBudget * 3;
constexpr size_t kRetainedWindowSize = kSiteWindowSize * 5 / 4;

struct CountLimits {
  int per_name = 0;
  int per_pattern = 0;
};
constexpr CountLimits kRetainedCounts{kMaxOldCountPerName * 4 / 3, kMaxOldCountPerPattern * 4 / 3};
// Only these count towards kRareCostBudget.
constexpr CountLimits kChargedCounts{kMaxOldCountPerName, kMaxOldCountPerPattern};

struct PatternCounts {
  int retained = 0;
  int charged = 0;
};

// A total order: by end time, then by content.
bool is_earlier(const Entry& a, const Entry& b) {
  if (a.example.end_time != b.example.end_time) return a.example.end_time < b.example.end_time;
  using Words = std::array<std::uint32_t, sizeof(Entry) / sizeof(std::uint32_t)>;
  return std::bit_cast<Words>(a) < std::bit_cast<Words>(b);
}

struct WindowEntry {
  const std::string* user;
  const Entry* entry;
};

bool has_time_limit(const TrainingExample& example) {
  return is_known(example.features.time_limit) && (example.run_flags & run_flag::kHasRunTime) != 0;
}

// The site's latest `count` selected entries, oldest first. Each user's entries must be sorted.
std::vector<WindowEntry> select_latest_entries(
    const TrainingSet::EntriesByUser& entries_by_user, size_t count,
    std::function_ref<bool(const TrainingExample&)> is_selected =
        [](const TrainingExample& example) { return example.has_memory(); }) {
  const auto is_later = [](const WindowEntry& a, const WindowEntry& b) {
    return is_earlier(*b.entry, *a.entry);
  };
  std::vector<WindowEntry> heap;  // Its front is the earliest.
  for (const auto& [user, entries] : entries_by_user) {
    for (const Entry& entry : entries | std::views::reverse) {
      if (!is_selected(entry.example)) continue;
      if (heap.size() == count) {
        if (!is_earlier(*heap.front().entry, entry)) break;
        std::ranges::pop_heap(heap, is_later);
        heap.pop_back();
      }
      heap.emplace_back(&user, &entry);
      std::ranges::push_heap(heap, is_later);
    }
  }
  std::ranges::sort_heap(heap, is_later);
  std::ranges::reverse(heap);
  return heap;
}

// Keeps one user's recent entries, the latest few of each name, and those in either window.
// Every total can only grow when a job is added, which is why each cost has its own counters.
void evict_entries(std::vector<Entry>& entries, const std::optional<Entry>& window_start,
                   const std::optional<Entry>& time_window_start = std::nullopt) {
  if (entries.size() * kCostWithoutInputSize <= kRecentCostBudget) return;
  std::unordered_map<std::uint64_t, int> name_counts;
  std::unordered_map<std::uint64_t, PatternCounts> pattern_counts;
  // Jobs without memory data have their own budgets, so that they evict none of the others.
  std::array<int, 2> total_costs{};
  std::array<int, 2> rare_costs{};
  auto output = entries.rbegin();
  for (const Entry& entry : entries | std::views::reverse) {
    const JobFeatures& features = entry.example.features;
    const int cost = get_retention_cost(entry.example);
    const unsigned budget_index = entry.example.has_memory() ? 0 : 1;
    int& total_cost = total_costs[budget_index];
    int& rare_cost = rare_costs[budget_index];
    const auto make_key = [&](std::uint64_t hash) {
      return hash << 32 | budget_index << 16 | cost;
    };
    bool is_rare = false;
    if (rare_cost < kRareCostBudget) {
      const int name_count = name_counts[make_key(get_retention_key(features))]++;
      PatternCounts& pattern = pattern_counts[make_key(features.name_pattern)];
      is_rare =
          name_count < kRetainedCounts.per_name && pattern.retained++ < kRetainedCounts.per_pattern;
      if (name_count < kChargedCounts.per_name && pattern.charged++ < kChargedCounts.per_pattern)
        rare_cost += cost;
    }
    const bool is_in_window =
        (budget_index == 0 && window_start && !is_earlier(entry, *window_start)) ||
        (time_window_start && has_time_limit(entry.example) &&
         !is_earlier(entry, *time_window_start));
    if (is_rare || is_in_window || total_cost < kRecentCostBudget) *output++ = entry;
    total_cost += cost;
  }
  entries.erase(entries.begin(), output.base());
}

Bytes predict_at_submission(const Entry& entry, const UserModelView& user_model) {
  const auto examples = user_model.examples;
  const auto later =
      std::ranges::lower_bound(examples, entry.submit_time, {}, &TrainingExample::end_time);
  const JobFeatures& features = entry.example.features;
  const auto request =
      is_known(features.request) ? std::optional(to_bytes(features.request)) : std::nullopt;
  return predict_requests(features, request, std::exp(entry.example.allocation_ratio),
                          {{examples.begin(), later}, user_model.site}, {.policy = Policy::safe})
      .get_limit(0);
}

// Replays the feedback of the time estimator over the site's latest jobs.
double compute_time_penalty_scale(const TrainingSet::EntriesByUser& entries_by_user) {
  const auto window = select_latest_entries(entries_by_user, kSiteWindowSize, has_time_limit);
  // Eviction keeps all of these, so the result does not depend on the order of additions.
  std::map<const std::string*, std::vector<TrainingExample>> examples_by_user;
  TimePenaltyFeedback feedback;
  for (const auto [user, entry] : window) {
    std::vector<TrainingExample>& examples = examples_by_user[user];
    const std::span earlier(
        examples.begin(),
        std::ranges::lower_bound(examples, entry->submit_time, {}, &TrainingExample::end_time));
    if (!earlier.empty()) {
      const auto estimate = estimate_run_time(entry->example.features, entry->submit_time, earlier,
                                              feedback.log_scale());
      feedback.add_outcome(is_underestimate(estimate, entry->example));
    }
    examples.push_back(entry->example);
  }
  return feedback.log_scale();
}

}  // namespace

std::optional<Entry> TrainingSet::make_entry(const JobAttempt& job, const DemandEstimate& demand) {
  return make_model_example(job, demand).transform([&](const TrainingExample& example) {
    return Entry{example, get_submit_time(job)};
  });
}

std::vector<Entry>& TrainingSet::get_changed_entries(const std::string& user) {
  std::vector<Entry>*& entries = changed_users_[user];
  if (entries == nullptr) entries = &entries_[user];
  return *entries;
}

std::vector<std::string> TrainingSet::list_changed_users() const {
  return {std::from_range, changed_users_ | std::views::keys};
}

void TrainingSet::add_job(const JobAttempt& job, const DemandEstimate& demand) {
  if (const auto entry = make_entry(job, demand)) add_entry(job.user, *entry);
}

void TrainingSet::add_entry(const std::string& user, const Entry& entry) {
  std::vector<Entry>& entries = get_changed_entries(user);
  // Doubling would leave a third of a large site's set unused.
  if (entries.size() == entries.capacity()) entries.reserve(entries.size() * 5 / 4 + 1);
  entries.push_back(entry);
  if (--adds_until_compaction_ == 0) compact_entries();
}

void TrainingSet::remove_entry(const std::string& user, const Entry& entry) {
  // Durations are omitted, because storage rounds them.
  const auto get_identity = [](const TrainingExample& example) {
    return std::tuple(example.id, example.end_time, example.features.name,
                      std::bit_cast<std::uint32_t>(example.required));
  };
  std::vector<Entry>& entries = get_changed_entries(user);
  const auto match =
      std::ranges::find(entries, get_identity(entry.example),
                        [&](const Entry& other) { return get_identity(other.example); });
  if (match != entries.end()) entries.erase(match);
  // The linear search counts towards the next compaction, which bounds entries.size().
  adds_until_compaction_ -= std::min(adds_until_compaction_ - 1, entries.size() / 32);
}

void TrainingSet::compact_entries() {
  std::erase_if(entries_, [&](const auto& user) {
    if (user.second.empty()) changed_users_[user.first] = nullptr;
    return user.second.empty();
  });
  const auto compare = [](const Entry& a, const Entry& b) { return is_earlier(a, b); };
  for (std::vector<Entry>& entries : entries_ | std::views::values) {
    const auto unsorted = std::ranges::is_sorted_until(entries, compare);
    std::ranges::sort(unsorted, entries.end(), compare);
    std::ranges::inplace_merge(entries, unsorted, compare);
  }
  const auto window = select_latest_entries(entries_, kRetainedWindowSize);
  const auto window_start = window.empty() ? std::nullopt : std::optional(*window.front().entry);
  const auto time_window = select_latest_entries(entries_, kRetainedWindowSize, has_time_limit);
  const auto time_window_start =
      time_window.empty() ? std::nullopt : std::optional(*time_window.front().entry);
  size_t entry_count = 0;
  for (std::vector<Entry>& entries : entries_ | std::views::values) {
    // Before eviction, so that a busy user keeps the capacity for the next interval.
    if (entries.capacity() > entries.size() * 2) entries.shrink_to_fit();
    evict_entries(entries, window_start, time_window_start);
    entry_count += entries.size();
  }
  adds_until_compaction_ = std::max(kMinCompactionInterval, entry_count / 8);
}

Model TrainingSet::build_model() {
  compact_entries();
  Model model;
  model.site.log_time_penalty_scale = compute_time_penalty_scale(entries_);
  for (auto [user, entries] : entries_) {
    evict_entries(entries, std::nullopt);  // A user's history must not depend on others' jobs.
    model.get_user_history(user).merge_examples(entries | std::views::transform(&Entry::example) |
                                                std::ranges::to<std::vector>());
  }
  const auto window = select_latest_entries(entries_, kSiteWindowSize);
  size_t remaining_count = window.size();
  for (const auto [user, entry] : window) {
    std::optional<Bytes> first_request;
    if (remaining_count-- <= kFeedbackCount)
      first_request = predict_at_submission(*entry, model.get_user_view(*user));
    model.update_site_model(*user, entry->example, first_request);
  }
  return model;
}

}  // namespace jobfit::predict
