#include "analysis/predict/model.hpp"

#include "analysis/predict/similarity_tiers.hpp"
#include "analysis/predict/tuning.hpp"

namespace jobfit::predict {
namespace {

constexpr size_t kMaxSiteExampleCount = 96;

// A name pattern that is at its limit loses its oldest example, so one burst cannot fill the list.
void add_site_example(std::vector<TrainingExample>& examples, const TrainingExample& example) {
  const auto has_same_pattern = [&](const TrainingExample& old) {
    return old.features.name_pattern == example.features.name_pattern;
  };
  if (std::ranges::count_if(examples, has_same_pattern) >= kMaxCountPerOtherPattern) {
    examples.erase(std::ranges::find_if(examples, has_same_pattern));
  } else if (examples.size() == kMaxSiteExampleCount) {
    examples.erase(examples.begin());
  }
  examples.push_back(example);
}

}  // namespace

UserHistory& Model::get_user_history(std::string_view user) {
  const auto entry = users.find(user);
  return entry == users.end() ? users[std::string(user)] : entry->second;
}

UserModelView Model::get_user_view(std::string_view user) const {
  const auto entry = users.find(user);
  return {entry == users.end() ? std::span<const TrainingExample>() : entry->second.examples(),
          site};
}

void Model::update_site_model(std::string_view user, const TrainingExample& example,
                              std::optional<Bytes> first_request) {
  // Ten bits distinguish most name patterns, and are too few to confirm a guessed name.
  TrainingExample anonymous = example;
  anonymous.id = anonymous.features.name = anonymous.features.queue = 0;
  anonymous.features.name_pattern =
      (example.features.name_pattern + hash_feature(user) * 31) * 2654435761U >> 22;
  add_site_example(site.examples, anonymous);

  site.update_mean(example);
  if (!first_request) return;
  // A larger penalty would not have prevented the kill of a job whose request was kept.
  const LogValue first = to_log(*first_request);
  const bool is_killed =
      example.enforced > first && !(std::abs(first - example.get_allocation()) < 0.001F);
  site.log_penalty_scale = std::clamp(
      site.log_penalty_scale + kFeedbackGain * ((is_killed ? 1 : 0) - kTargetKillRate), -2.5, 5.0);
}

}  // namespace jobfit::predict
