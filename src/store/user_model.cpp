#include "store/user_model.hpp"

#include <unistd.h>

#include <bit>

#include "base/host.hpp"
#include "store/spool/training_cache.hpp"

namespace jobfit {
namespace {

constexpr size_t kBoundedScanJobCount = 16;

Result<ModelFile> open_optional_model(const Path& file) {
  auto model = ModelFile::open(file);
  if (!model && model.error().code == std::errc::no_such_file_or_directory) return ModelFile();
  return model;
}

}  // namespace

// A published model has only its user's examples. The site's part changes with every ingest.
Result<UserModelLoader> UserModelLoader::open(const Path& store, SpoolScan spool_scan) {
  const StoreLayout layout{store};
  const Path directory = layout.get_visible_directory();
  auto users = layout.check_format().and_then(
      [&] { return open_optional_model(StoreLayout::get_model_path(directory)); });
  if (!users) return propagate_error(users);
  UserModelLoader loader;
  loader.store_ = store;
  loader.spool_scan_ = spool_scan;
  loader.current_user_ = get_user_name(geteuid());
  loader.is_shared_ = layout.is_shared();
  loader.users_ = std::move(*users);
  loader.site_ = std::make_shared<predict::SiteModel>(loader.users_.site());
  if (directory == layout.history()) return loader;
  return open_optional_model(layout.site_model()).transform([&](const ModelFile& shared) {
    loader.site_ = std::make_shared<predict::SiteModel>(shared.site());
    return std::move(loader);
  });
}

Result<UserModel> UserModelLoader::load_user_model(std::string user) const {
  if (user.empty()) user = current_user_;
  UserModel user_model{.site = site_};
  if (user == current_user_) {
    const size_t max_job_count =
        spool_scan_ == SpoolScan::bounded ? kBoundedScanJobCount : SIZE_MAX;
    user_model.user_history.merge_examples(
        load_spooled_examples(Spool(store_, geteuid()), max_job_count));
    auto site = std::make_shared<predict::SiteModel>(*site_);
    for (const predict::TrainingExample& example : user_model.user_history.examples()) {
      if (example.has_memory() && example.end_time > site->get_last_end_time())
        site->update_mean(example);
    }
    user_model.site = std::move(site);
  }
  // Stored examples are merged last, because they also include the scheduler's record.
  // In a personal store, jobs without a user belong to the store's owner.
  for (const std::string& name : {std::string(), user}) {
    if (name.empty() && (user != current_user_ || is_shared_)) continue;
    const auto history = users_.read_history(name);
    if (!history) return propagate_error(history);
    user_model.user_history.merge_examples({std::from_range, history->examples()});
  }
  return user_model;
}

Result<UserModel> load_user_model(const Path& store, std::string user, SpoolScan spool_scan) {
  return UserModelLoader::open(store, spool_scan).and_then([&](const UserModelLoader& loader) {
    return loader.load_user_model(std::move(user));
  });
}

PredictionCache::UserEntry& PredictionCache::get_user_entry(const std::string& user) {
  if (const auto found = users_.find(user); found != users_.end()) return found->second;
  if (!loader_) loader_ = UserModelLoader::open(store_, spool_scan_);
  // For one user, a scan is cheaper than an index. It also reports a damaged directory.
  if (*loader_ && users_.size() == 1) std::ignore = (*loader_)->index_users();
  auto model = loader_->and_then(
      [&](const UserModelLoader& loader) { return loader.load_user_model(user); });
  return users_.emplace(user, UserEntry{model ? std::move(*model) : UserModel()}).first->second;
}

const predict::Prediction& PredictionCache::get_prediction(const JobAttempt& job) {
  const PredictionKey key(std::bit_cast<FeatureKey>(predict::extract_features(job)),
                          predict::get_allocation_ratio(job), predict::get_original_request(job));
  std::unique_lock lock(mutex_);
  UserEntry& entry = get_user_entry(job.user);
  if (const auto found = entry.predictions.find(key); found != entry.predictions.end())
    return found->second;
  lock.unlock();
  predict::Prediction prediction = entry.user_model.predict(job, {.policy = predict::Policy::safe});
  lock.lock();
  return entry.predictions.try_emplace(key, std::move(prediction)).first->second;
}

}  // namespace jobfit
