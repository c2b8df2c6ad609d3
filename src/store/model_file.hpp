#pragma once

// The file format of the predictor's model. One user's examples can be read in a few system calls.
// The model is derived from history, so an unreadable file is rebuilt.

#include <string>

#include "analysis/predict/model.hpp"
#include "base/file.hpp"

namespace jobfit {

std::string encode_model(const predict::Model& model);
Result<predict::Model> read_model(const Path& file);

// An open model file. Each user's examples are read on demand.
class ModelFile {
 public:
  static Result<ModelFile> open(const Path& path);

  const predict::SiteModel& site() const { return site_; }

  // Indexes the directory, which is otherwise scanned by each call of read_history.
  Result<> index_users();
  std::vector<std::string_view> list_indexed_users() const;

  // Empty if the model does not have `user`.
  Result<predict::UserHistory> read_history(std::string_view user) const;

 private:
  struct UserEntry {
    std::string_view user;  // In directory_.
    std::uint32_t example_count;
    off_t offset;
  };

  // Visits the entries of directory_ in order, until `visit` returns false.
  Result<> scan_directory(std::function_ref<bool(const UserEntry&)> visit) const;
  Result<std::optional<UserEntry>> find_entry(std::string_view user) const;

  Path path_;
  Fd fd_;
  bool is_version_1_ = false;
  predict::SiteModel site_;
  std::vector<char> directory_;
  off_t examples_offset_ = 0;     // Of the first user.
  std::vector<UserEntry> index_;  // Sorted by user. Empty before index_users.
};

// Whether every value in `example` is in the range that a real job can have.
bool is_plausible(const predict::TrainingExample& example);

}  // namespace jobfit
