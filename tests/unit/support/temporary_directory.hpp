#pragma once

#include <string_view>

#include "base/file.hpp"

namespace jobfit {

// A new directory, which the destructor removes recursively.
class TemporaryDirectory {
 public:
  TemporaryDirectory();
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory();

  const Path& path() const { return path_; }

  // Writes a file, creating its parent directories, and returns its full path.
  Path write_file(const Path& relative_path, std::string_view text) const;

 private:
  Path path_;
};

}  // namespace jobfit
