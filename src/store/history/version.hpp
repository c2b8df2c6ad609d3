#pragma once

#include <mutex>
#include <string>

#include "base/file.hpp"

namespace jobfit {

// Detects changes to the data that the current user can read. Thread-safe.
class StoreVersionMonitor {
 public:
  explicit StoreVersionMonitor(Path store) : store_(std::move(store)) {}

  // A hash that changes whenever the data does. Most calls read only metadata.
  std::string get_version();

 private:
  Path store_;
  std::mutex mutex_;
  std::string fingerprint_;  // Of the files from which `running_count_` was computed.
  int idle_level_ = 0;
  size_t running_count_ = 0;
};

}  // namespace jobfit
