#pragma once

#include <atomic>
#include <mutex>

#include "base/file.hpp"

namespace jobfit {

// Records that are not in the store yet, as DIRECTORY/UID/NAME on a local disk. Thread-safe.
class RecordBuffer {
 public:
  using Consumer = std::function_ref<bool(uid_t owner, const Path& name, const std::string& text)>;

  // Keeps the records that an earlier agent left in `directory`.
  explicit RecordBuffer(Path directory);

  // Replaces the record `name`. On failure, its earlier version is removed too.
  Result<> write_record(uid_t owner, const Path& name, std::string_view text);

  // Removes each record for which `consume` returns true, and skips an owner's other records after
  // it returns false. `consume` may block without blocking `write_record`. Returns whether every
  // call succeeded.
  bool drain_records(Consumer consume);

  const Path& directory() const { return directory_; }
  Bytes size() const { return size_; }

 private:
  void remove_file(const Path& file);

  Path directory_;
  std::mutex mutex_;
  std::atomic<Bytes> size_;  // Written under `mutex_`.
};

}  // namespace jobfit
