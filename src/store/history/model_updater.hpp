#pragma once

#include <optional>

#include "analysis/predict/training_set.hpp"
#include "store/batch_worker.hpp"
#include "store/history/manifest.hpp"
#include "store/history/rows.hpp"

namespace jobfit {

// Updates the predictor's model as history changes, and publishes each user's part of it.
class ModelUpdater {
 public:
  explicit ModelUpdater(StoreLayout store) : store_(std::move(store)) {}

  // Call before changing history. If `finish` is not reached, the next writer rebuilds the model.
  Result<> begin();

  // An updated row is removed, then added.
  void on_row_added(const JobRow& row) { add_change(row, false); }
  void on_row_removed(const JobRow& row) { add_change(row, true); }

  // Required when rows are migrated.
  void force_rebuild() { is_rebuilding_ = true; }

  // Whether `finish` will read all of history.
  bool is_rebuilding() const { return is_rebuilding_; }

  Result<> finish(Manifest& manifest);

 private:
  struct Change {
    std::string user;
    predict::TrainingSet::Entry entry;
    bool is_removal;
  };

  struct ChangeApplier {
    std::optional<predict::TrainingSet> training_set;
    void process_batch(std::vector<Change>& changes);
  };

  void add_change(const JobRow& row, bool is_removal);
  Result<> save_models(predict::TrainingSet training_set, Manifest& manifest) const;
  Result<> publish_models(const predict::Model& model, std::span<const std::string> users,
                          Manifest& manifest) const;

  StoreLayout store_;
  bool is_rebuilding_ = false;
  bool is_first_ingest_ = false;
  bool has_changes_ = false;  // The first change loads the training set.
  BatchWorker<ChangeApplier, std::vector<Change>> worker_{std::make_shared<ChangeApplier>()};
};

// Makes the next commit rebuild all models, and frees the space of the training set.
Result<> invalidate_model(const StoreLayout& store);

}  // namespace jobfit
