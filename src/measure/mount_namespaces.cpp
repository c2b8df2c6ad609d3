#include "measure/mount_namespaces.hpp"

#include <sys/stat.h>
#include <sys/vfs.h>

#include <algorithm>

#include "base/text.hpp"

namespace jobfit {
namespace {

std::optional<ino_t> read_namespace_inode(const Path& process_directory) {
  struct stat link_target{};
  if (stat((process_directory / "ns/mnt").c_str(), &link_target) != 0) return std::nullopt;
  return link_target.st_ino;
}

// Returns nullopt if another mount covers `device` at `point`, or the tmpfs has no size limit and
// therefore no count.
std::optional<Bytes> read_used_size(const std::string& point, dev_t device) {
  struct stat directory{};
  struct statfs usage{};
  if (stat(point.c_str(), &directory) != 0 || directory.st_dev != device ||
      statfs(point.c_str(), &usage) != 0 || usage.f_blocks == 0) {
    return std::nullopt;
  }
  return Bytes(usage.f_bsize) * static_cast<std::int64_t>(usage.f_blocks - usage.f_bfree);
}

}  // namespace

MountNamespaces::MountNamespaces(ProcFs& proc)
    : proc_(proc), current_inode_(read_namespace_inode(proc.root() / "self")) {}

const MountTable& MountNamespaces::add_process(pid_t pid) {
  const Path directory = proc_.root() / std::to_string(pid);
  const auto inode = read_namespace_inode(directory);
  if (!inode || inode == current_inode_) return proc_.get_mounts();
  auto found = others_.find(*inode);
  if (found == others_.end()) {
    Namespace added{directory / "root", MountTable(proc_.read_text(fmt("{}/mountinfo", pid)))};
    if (added.mounts.entries().empty()) return proc_.get_mounts();  // The process has exited.
    found = others_.emplace(*inode, std::move(added)).first;
  }
  return found->second.mounts;
}

std::vector<Path> MountNamespaces::list_tmpfs_paths(std::string_view path) const {
  std::vector<Path> paths;
  if (proc_.get_mounts().is_memory_backed(path)) paths.emplace_back(path);
  for (const auto& [inode, other] : others_) {
    if (other.mounts.is_memory_backed(path)) paths.emplace_back(other.root + std::string(path));
  }
  return paths;
}

std::map<dev_t, Bytes> MountNamespaces::read_private_tmpfs_usage() const {
  std::map<dev_t, Bytes> usage;
  if (others_.empty()) return usage;
  // Reread, because a tmpfs that the host has mounted since the start is not private.
  const MountTable current(proc_.read_text("self/mountinfo"));
  for (const auto& [inode, other] : others_) {
    for (const Mount& mount : other.mounts.entries()) {
      if (mount.type != "tmpfs" || usage.contains(mount.device) ||
          std::ranges::contains(current.entries(), mount.device, &Mount::device) ||
          !other.mounts.is_memory_backed(mount.point)) {
        continue;
      }
      if (const auto used = read_used_size(other.root + mount.point, mount.device))
        usage[mount.device] = *used;
    }
  }
  return usage;
}

}  // namespace jobfit
