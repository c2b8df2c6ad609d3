#pragma once

#include <sys/stat.h>

#include <map>
#include <set>
#include <string>
#include <vector>

#include "measure/mount_namespaces.hpp"
#include "measure/process_tree.hpp"

namespace jobfit {

struct SharedObjectSizes {
  Bytes unmapped;        // In files and segments that are in no process's RSS.
  Bytes mapped;          // In those that some process maps, where their size can be read.
  Bytes unsized_extent;  // The length of the other mappings, populated or not.
  Bytes unattributed;    // In the user's new tmpfs files that no process was seen to open.
  Bytes preexisting;     // The part of `unmapped` and `mapped` in objects that predate the job.
  Bytes undated;         // The part in modified files without a birth time, before Linux 5.18.
};

// Finds the tmpfs files, memfds and System V segments of a tree, without walking page tables.
class SharedMemoryScanner {
 public:
  // Those of `directories` that are on tmpfs are searched for unattributed files.
  SharedMemoryScanner(std::vector<Path> directories, Instant start);

  SharedObjectSizes scan_objects(ProcFs& proc, const ProcessTree& tree, bool find_unattributed);

 private:
  using Key = std::pair<dev_t, ino_t>;  // A System V segment has device 0, and its id as inode.
  enum class Origin { created, preexisting, undated };
  struct Object {
    std::optional<Bytes> size;
    Bytes extent;
    Origin origin = Origin::created;
  };
  using Objects = std::map<Key, Object>;

  void add_mappings(ProcFs& proc, const Process& process, const MountTable& mounts,
                    Objects& objects);
  void add_descriptors(ProcFs& proc, const Process& process, const MountTable& mounts,
                       Objects& objects);
  void add_tracked_files(const MountNamespaces& namespaces, Objects& objects);
  void add_file(const Path& path, const struct stat& file, Objects& objects) const;
  static void add_private_mount(dev_t device, Bytes used, Objects& objects);
  void add_segments(ProcFs& proc, const ProcessTree& tree, Objects& objects);
  Bytes sum_unattributed_files(const MountTable& mounts, const Objects& known) const;

  std::vector<Path> directories_;
  Instant start_;
  std::map<Key, std::string> files_;  // Seen open or mapped, and tracked until deleted.
  std::set<ino_t> segments_;
};

}  // namespace jobfit
