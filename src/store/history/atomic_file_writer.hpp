#pragma once

#include "base/file.hpp"

namespace jobfit {

// Replaces the file of a table's block. The temporary file is outside the table's directory, and is
// removed unless it is committed. Each path allows one writer at a time.
class AtomicFileWriter {
 public:
  static Result<AtomicFileWriter> open(const Path& path);

  // Removes the temporary file that a killed process left for `path`.
  static void remove_temporary_file(const Path& path);

  AtomicFileWriter(AtomicFileWriter&&) = default;
  ~AtomicFileWriter();

  int fd() const { return temporary_file_.get(); }

  // Syncs the temporary file and renames it to the target, so that it survives a power failure.
  Result<> commit();

  // Removes the target file instead of replacing it.
  Result<> remove();

 private:
  AtomicFileWriter(Path path, Fd temporary_file)
      : path_(std::move(path)), temporary_file_(std::move(temporary_file)) {}

  Path path_;
  Fd temporary_file_;
};

// Uses mode 0755 regardless of the umask: the parent directory of the tables controls access.
Result<> make_readable_directory(const Path& directory);

// Makes the creation, renaming and removal of entries in `directory` durable.
Result<> sync_directory(const Path& directory);

// Durably creates an empty file, which needs no free block.
Result<> create_marker_file(const Path& path);

}  // namespace jobfit
