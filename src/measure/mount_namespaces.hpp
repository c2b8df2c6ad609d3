#pragma once

#include <map>
#include <string_view>
#include <vector>

#include "measure/proc_fs.hpp"

namespace jobfit {

// The mount namespaces of a set of processes, such as those of a container.
class MountNamespaces {
 public:
  explicit MountNamespaces(ProcFs& proc);

  // Returns the mounts that `pid` sees, or the caller's if its namespace is unreadable.
  const MountTable& add_process(pid_t pid);

  // Returns a path through which the caller reaches `path`, for each namespace that has it on
  // tmpfs.
  std::vector<Path> list_tmpfs_paths(std::string_view path) const;

  // Returns the bytes in use on each tmpfs that is not mounted in the caller's namespace.
  std::map<dev_t, Bytes> read_private_tmpfs_usage() const;

 private:
  struct Namespace {
    std::string root;  // /proc/PID/root of one member.
    MountTable mounts;
  };

  ProcFs& proc_;
  std::optional<ino_t> current_inode_;
  std::map<ino_t, Namespace> others_;
};

}  // namespace jobfit
