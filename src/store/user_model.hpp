#pragma once

#include <map>
#include <mutex>
#include <string>
#include <unordered_map>

#include "analysis/predict/model.hpp"
#include "analysis/predict/predict.hpp"
#include "store/model_file.hpp"

namespace jobfit {

// The parts of the model that predictions for one user need.
struct UserModel {
  predict::UserHistory user_history;
  std::shared_ptr<const predict::SiteModel> site = std::make_shared<predict::SiteModel>();

  predict::Prediction predict(const JobAttempt& job,
                              const predict::PredictionOptions& options) const {
    return predict::predict_requests(job, {user_history.examples(), *site}, options);
  }
};

// A bounded scan reads only a few of the spooled jobs that are not yet in the training cache.
enum class SpoolScan { bounded, full };

// Loads the model that `ingest` wrote and, for the current user, adds their spooled records. A
// missing store gives an empty model. An empty `user` means the current user.
Result<UserModel> load_user_model(const Path& store, std::string user, SpoolScan spool_scan);

// As load_user_model, for many users: the model's files are opened once.
class UserModelLoader {
 public:
  static Result<UserModelLoader> open(const Path& store, SpoolScan spool_scan);

  // Call before loading many users.
  Result<> index_users() { return users_.index_users(); }

  Result<UserModel> load_user_model(std::string user) const;

 private:
  Path store_;
  SpoolScan spool_scan_{};
  std::string current_user_;
  bool is_shared_ = false;
  ModelFile users_;  // Empty if the store has no model.
  std::shared_ptr<const predict::SiteModel> site_;
};

// Predictions for many jobs. Each user's model is read once, and jobs with equal features share a
// prediction. An unreadable store counts as an empty model. Thread-safe.
class PredictionCache {
 public:
  PredictionCache(Path store, SpoolScan spool_scan)
      : store_(std::move(store)), spool_scan_(spool_scan) {}

  const predict::Prediction& get_prediction(const JobAttempt& job);

 private:
  using FeatureKey = std::array<FeatureHash, sizeof(predict::JobFeatures) / sizeof(FeatureHash)>;
  // With the allocation ratio and the exact request, it determines the prediction.
  using PredictionKey = std::tuple<FeatureKey, double, std::optional<Bytes>>;
  struct UserEntry {
    UserModel user_model;
    std::map<PredictionKey, predict::Prediction> predictions;
  };

  UserEntry& get_user_entry(const std::string& user);

  Path store_;
  SpoolScan spool_scan_;
  std::mutex mutex_;  // Guards the members below, and each entry's predictions.
  std::optional<Result<UserModelLoader>> loader_;  // Opened for the first prediction.
  std::unordered_map<std::string, UserEntry> users_;
};

}  // namespace jobfit
