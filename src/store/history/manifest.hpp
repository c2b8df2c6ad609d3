#pragma once

#include <map>
#include <string>
#include <vector>

#include "store/layout.hpp"

namespace jobfit {

// The size of each table file and model as the last writer left it, so that the next writer can
// detect a removed or truncated file without reading any. Paths are absolute in this interface.
class Manifest {
 public:
  // A missing or unreadable manifest is empty.
  explicit Manifest(StoreLayout store);

  bool has_file(const Path& file) const;

  // The files in published directories that are missing or have another size.
  std::vector<Path> find_changed_copies() const;

  // Each records the current state. `directory` is history, or a published directory.
  void update_file(const Path& file);
  void update_directory(const Path& directory);

  void remove_directory(const Path& directory);  // From the manifest only.

  Result<> save();

 private:
  std::string make_key(const Path& file) const;

  StoreLayout store_;
  std::map<std::string, Bytes> sizes_;  // By path relative to the store.
  std::string saved_text_;
};

}  // namespace jobfit
