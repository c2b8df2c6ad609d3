#include "store/history/model_updater.hpp"

#include <unistd.h>

#include <set>

#include "base/file_size.hpp"
#include "base/host.hpp"
#include "store/history/atomic_file_writer.hpp"
#include "store/history/sharing.hpp"
#include "store/history/table.hpp"
#include "store/history/training_set_file.hpp"
#include "store/model_file.hpp"

namespace jobfit {
namespace {

constexpr size_t kChangeBatchSize = 16384;

Path get_marker_path(const StoreLayout& store) { return store.history() / "untaught"; }
Path get_training_set_path(const StoreLayout& store) { return store.history() / "training-set"; }

// Detects a missing, outdated or truncated file, without reading every user's examples.
Result<> check_model_file(const Path& path) {
  auto file = ModelFile::open(path);
  if (!file) return propagate_error(file);
  if (const auto indexed = file->index_users(); !indexed) return propagate_error(indexed);
  const auto users = file->list_indexed_users();
  return users.empty() ? Result<>() : file->read_history(users.back()).transform([](auto&&) {});
}

// The permissions of the directory control who can read `file`.
Result<> write_model(const Path& file, const predict::Model& model) {
  const std::string bytes = encode_model(model);
  if (get_file_size(file) == Bytes(std::ssize(bytes)) && read_file(file) == bytes) return {};
  return replace_file(file, bytes, 0644, Sync::to_disk).and_then([&] {
    return sync_directory(file.parent_path());
  });
}

}  // namespace

Result<> invalidate_model(const StoreLayout& store) {
  unlink(get_training_set_path(store).c_str());
  return create_marker_file(get_marker_path(store));
}

Result<> ModelUpdater::begin() {
  const auto model = check_model_file(StoreLayout::get_model_path(store_.history()));
  std::error_code error;
  is_first_ingest_ = !model && model.error().code == std::errc::no_such_file_or_directory &&
                     is_empty(store_.history() / JobRow::kTable, error);
  is_rebuilding_ = access(get_marker_path(store_).c_str(), F_OK) == 0 ||
                   (!model && !is_first_ingest_) ||
                   (store_.is_shared() && !check_model_file(store_.site_model()));
  return create_marker_file(get_marker_path(store_));
}

void ModelUpdater::ChangeApplier::process_batch(std::vector<Change>& changes) {
  for (const auto& [user, entry, is_removal] : changes) {
    if (is_removal) {
      training_set->remove_entry(user, entry);
    } else {
      training_set->add_entry(user, entry);
    }
  }
  changes.clear();
}

void ModelUpdater::add_change(const JobRow& row, bool is_removal) {
  if (is_rebuilding_) return;
  const auto entry = predict::TrainingSet::make_entry(row.job, row.derived.get_demand(row.job));
  if (!entry) return;
  if (!std::exchange(has_changes_, true)) {
    auto& training_set = worker_.wait_until_idle().training_set;
    training_set = is_first_ingest_ ? predict::TrainingSet()
                                    : read_training_set(get_training_set_path(store_));
    is_rebuilding_ = !training_set;
    if (is_rebuilding_) return;
  }
  worker_.batch().emplace_back(row.job.user, *entry, is_removal);
  if (worker_.batch().size() == kChangeBatchSize) worker_.submit_batch();
}

Result<> ModelUpdater::finish(Manifest& manifest) {
  auto& training_set = worker_.flush_batch().training_set;
  Result<> result;
  if (is_rebuilding_) {
    training_set.emplace();
    result = StoredTable<JobRow>(store_.history()).scan({}, [&](const JobRow& row) {
      training_set->add_job(row.job, row.derived.get_demand(row.job));
    });
  }
  if (result && training_set) result = save_models(std::move(*training_set), manifest);
  return result.and_then([&] { return manifest.save(); }).transform([&] {
    unlink(get_marker_path(store_).c_str());
  });
}

// In this order, at most two of the set, the model and their encodings are in memory at once.
Result<> ModelUpdater::save_models(predict::TrainingSet training_set, Manifest& manifest) const {
  training_set.compact_entries();
  Result<> result = write_training_set(get_training_set_path(store_), training_set);
  if (!result) return result;
  const std::vector<std::string> changed_users = training_set.list_changed_users();
  const predict::Model model = std::exchange(training_set, {}).build_model();
  result = write_model(StoreLayout::get_model_path(store_.history()), model);
  return result && store_.is_shared() ? publish_models(model, changed_users, manifest) : result;
}

Result<> ModelUpdater::publish_models(const predict::Model& model,
                                      std::span<const std::string> users,
                                      Manifest& manifest) const {
  std::set<Path> published_files;
  for (const std::string& user : users) {
    const auto uid = find_user_id(user);
    if (!uid) continue;
    predict::Model user_model;
    if (model.users.contains(user)) user_model.users[user] = model.users.at(user);
    const Path file = StoreLayout::get_model_path(store_.get_published_directory(*uid));
    Result<> written = make_published_directory(store_, *uid).and_then([&] {
      return write_model(file, user_model);
    });
    if (!written) return written;
    manifest.update_file(file);
    published_files.insert(file);
  }
  if (is_rebuilding_) {  // A user with no remaining job must not keep a model.
    for (const Path& directory : list_published_directories(store_)) {
      const Path file = StoreLayout::get_model_path(directory);
      if (!published_files.contains(file) && unlink(file.c_str()) == 0) manifest.update_file(file);
    }
  }
  return write_model(store_.site_model(), {.site = model.site});
}

}  // namespace jobfit
