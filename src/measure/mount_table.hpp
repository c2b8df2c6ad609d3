#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>
#include <vector>

#include "measure/proc_text.hpp"

namespace jobfit {

struct Mount {
  dev_t device = 0;
  std::string root;  // The directory within the file system that is mounted at `point`.
  std::string point;
  std::string type;
  std::string options;
};

// The contents of /proc/self/mountinfo. Unlike statfs, a lookup cannot block on a hung file server.
class MountTable {
 public:
  explicit MountTable(std::string_view mountinfo);

  const std::vector<Mount>& entries() const { return mounts_; }

  // Whether the absolute `path` is on tmpfs or names a memfd.
  bool is_memory_backed(std::string_view path) const;
  bool is_shared_memory(const Mapping& mapping) const;

 private:
  std::vector<Mount> mounts_;
};

}  // namespace jobfit
