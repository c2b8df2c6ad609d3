#include "measure/shared_memory_scanner.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "base/text.hpp"

namespace jobfit {
namespace {

// Bound the time and memory spent on a job with very many tmpfs files.
constexpr size_t kMaxTrackedFiles = 1024;
constexpr int kMaxSearchedEntries = 20'000;

std::optional<struct stat> stat_regular_file(const Path& path) {
  struct stat file{};
  if (stat(path.c_str(), &file) != 0 || !S_ISREG(file.st_mode)) return std::nullopt;
  return file;
}

// Exact on tmpfs, including swapped-out pages.
Bytes get_allocated_size(const struct stat& file) { return Bytes(file.st_blocks * 512); }

Instant make_instant(std::int64_t seconds, std::int64_t nanoseconds) {
  return Instant(duration_cast<Instant::duration>(std::chrono::seconds(seconds) +
                                                  std::chrono::nanoseconds(nanoseconds)));
}

// Calls statx(2), for which glibc 2.17 has no declarations.
std::optional<Instant> read_birth_time(const Path& path) {
#if defined(__x86_64__)
  constexpr long kStatx = 332;
#elif defined(__powerpc64__)
  constexpr long kStatx = 383;
#else
  constexpr long kStatx = 291;  // The generic table, as on AArch64 and RISC-V.
#endif
  constexpr std::uint32_t kBirthTimeMask = 0x800;
  struct {
    std::uint32_t mask;
    std::array<std::uint32_t, 19> leading_fields;
    std::int64_t birth_seconds;
    std::uint32_t birth_nanoseconds;
    std::array<std::uint32_t, 41> trailing_fields;
  } status{};
  static_assert(sizeof status == 256);
  if (syscall(kStatx, AT_FDCWD, path.c_str(), 0, kBirthTimeMask, &status) != 0 ||
      (status.mask & kBirthTimeMask) == 0) {
    return std::nullopt;
  }
  return make_instant(status.birth_seconds, status.birth_nanoseconds);
}

}  // namespace

SharedMemoryScanner::SharedMemoryScanner(std::vector<Path> directories, Instant start)
    : directories_(std::move(directories)),
      start_(start - std::chrono::milliseconds(20)) {}  // File times come from a coarse clock.

SharedObjectSizes SharedMemoryScanner::scan_objects(ProcFs& proc, const ProcessTree& tree,
                                                    bool find_unattributed) {
  Objects objects;
  MountNamespaces namespaces(proc);
  for (const Process& process : tree.processes()) {
    if (!process.current) continue;
    const MountTable& mounts = namespaces.add_process(process.memory_tid);
    add_mappings(proc, process, mounts, objects);
    add_descriptors(proc, process, mounts, objects);
  }
  add_segments(proc, tree, objects);
  add_tracked_files(namespaces, objects);
  for (const auto& [device, used] : namespaces.read_private_tmpfs_usage())
    add_private_mount(device, used, objects);

  SharedObjectSizes sizes{.unattributed = find_unattributed
                                              ? sum_unattributed_files(proc.get_mounts(), objects)
                                              : Bytes()};
  for (const auto& [key, object] : objects) {
    if (!object.size) sizes.unsized_extent += object.extent;
    if (object.size) (object.extent > Bytes() ? sizes.mapped : sizes.unmapped) += *object.size;
    if (object.origin == Origin::preexisting) sizes.preexisting += object.size.value_or(Bytes());
    if (object.origin == Origin::undated) sizes.undated += object.size.value_or(Bytes());
  }
  return sizes;
}

void SharedMemoryScanner::add_file(const Path& path, const struct stat& file,
                                   Objects& objects) const {
  Object& object = objects[{file.st_dev, file.st_ino}];
  if (std::exchange(object.size, get_allocated_size(file))) return;
  if (make_instant(file.st_ctim.tv_sec, file.st_ctim.tv_nsec) < start_) {
    object.origin = Origin::preexisting;
  } else if (const auto birth_time = read_birth_time(path)) {
    object.origin = *birth_time < start_ ? Origin::preexisting : Origin::created;
  } else {
    object.origin = file.st_nlink == 0 ? Origin::created : Origin::undated;
  }
}

// A path is valid only in the mount namespace of the process that opened the file.
void SharedMemoryScanner::add_tracked_files(const MountNamespaces& namespaces, Objects& objects) {
  std::erase_if(files_, [&](const auto& entry) {
    for (const Path& path : namespaces.list_tmpfs_paths(entry.second)) {
      const auto file = stat_regular_file(path);
      if (!file || Key(file->st_dev, file->st_ino) != entry.first) continue;
      add_file(path, *file, objects);
      return false;
    }
    return true;
  });
}

// All `used` bytes of a container's own tmpfs are the job's, whether or not their files were seen.
void SharedMemoryScanner::add_private_mount(dev_t device, Bytes used, Objects& objects) {
  const std::ranges::subrange files(objects.lower_bound({device, 0}),
                                    objects.upper_bound({device, ~ino_t{}}));
  for (auto& [key, file] : files) {
    used -= std::min(used, file.size.value_or(Bytes()));
    if (file.origin == Origin::undated) file.origin = Origin::created;
  }
  for (auto& [key, file] : files) {
    if (file.size) continue;  // The others are mapped, and have been deleted.
    file.size = std::min(used, file.extent);
    used -= *file.size;
  }
  objects[{device, 0}].size = used;
}

void SharedMemoryScanner::add_mappings(ProcFs& proc, const Process& process,
                                       const MountTable& mounts, Objects& objects) {
  bool is_readable = false;
  proc.for_each_line(fmt("{}/maps", process.memory_tid), [&](std::string_view line) {
    is_readable = true;
    const auto mapping = parse_mapping(line);
    if (!mapping || !mounts.is_shared_memory(*mapping)) return;
    const dev_t device = mapping->path.starts_with("/SYSV") ? 0 : mapping->device;
    Bytes& extent = objects[{device, mapping->inode}].extent;
    extent = std::max(extent, mapping->offset + mapping->length);
    if (!mapping->path.ends_with(" (deleted)") && files_.size() < kMaxTrackedFiles) {
      files_[{device, mapping->inode}] = mapping->path;
    }
  });
  // The maps of a non-dumpable process are unreadable, so use its RssShmem, unless it has exited.
  if (!is_readable && proc.read_status(process.memory_tid))
    objects[{~dev_t{}, process.pid}].extent = process.current->shmem;
}

void SharedMemoryScanner::add_descriptors(ProcFs& proc, const Process& process,
                                          const MountTable& mounts, Objects& objects) {
  const std::string directory = fmt("{}/fd", process.memory_tid);
  for (const int descriptor : proc.list_numeric_entries(directory)) {
    const Path link = proc.root() / directory / std::to_string(descriptor);
    std::error_code ignored;
    const std::string target = std::filesystem::read_symlink(link, ignored);
    if (!mounts.is_memory_backed(target)) continue;
    // A file that is open read-only is not charged to the job, unless it has been unlinked.
    const bool is_writable = (symlink_status(link, ignored).permissions() &
                              std::filesystem::perms::owner_write) != std::filesystem::perms::none;
    const auto file = stat_regular_file(link);
    if (!file || (!is_writable && file->st_nlink > 0)) continue;
    add_file(link, *file, objects);
    if (file->st_nlink > 0 && files_.size() < kMaxTrackedFiles)
      files_[{file->st_dev, file->st_ino}] = target;
  }
}

void SharedMemoryScanner::add_segments(ProcFs& proc, const ProcessTree& tree, Objects& objects) {
  constexpr size_t kShmid = 1, kCpid = 4, kCtime = 13, kRss = 14, kSwap = 15;
  std::set<ino_t> tracked;
  proc.for_each_line("sysvipc/shm", [&](std::string_view line) {
    const auto fields = split_words(line);
    const auto id = fields.size() > kSwap ? parse_number<ino_t>(fields[kShmid]) : std::nullopt;
    if (!id) return;
    const auto get_field = [&](size_t i) {
      return parse_number<std::int64_t>(fields[i]).value_or(0);
    };
    if (segments_.contains(*id) || objects.contains({0, *id}) ||
        tree.find_process(static_cast<pid_t>(get_field(kCpid))) != nullptr) {
      tracked.insert(*id);
      Object& segment = objects[{0, *id}];
      segment.size = Bytes(get_field(kRss) + get_field(kSwap));
      if (make_instant(get_field(kCtime) + 1, 0) < start_) segment.origin = Origin::preexisting;
    }
  });
  segments_ = std::move(tracked);
}

Bytes SharedMemoryScanner::sum_unattributed_files(const MountTable& mounts,
                                                  const Objects& known) const {
  using Iterator = std::filesystem::recursive_directory_iterator;
  std::set<Key> counted;
  Bytes total;
  int entry_count = 0;
  for (const Path& directory : directories_) {
    if (!mounts.is_memory_backed(directory.native())) continue;
    std::error_code error;
    for (Iterator entry(directory, std::filesystem::directory_options::skip_permission_denied,
                        error);
         entry != Iterator() && ++entry_count < kMaxSearchedEntries; entry.increment(error)) {
      if (!mounts.is_memory_backed(entry->path().native()) || entry->is_symlink(error)) {
        entry.disable_recursion_pending();
        continue;
      }
      const auto file = stat_regular_file(entry->path());
      if (!file || file->st_uid != geteuid() ||
          make_instant(file->st_ctim.tv_sec, file->st_ctim.tv_nsec) < start_) {
        continue;
      }
      const Key key{file->st_dev, file->st_ino};
      if (!known.contains(key) && counted.insert(key).second) total += get_allocated_size(*file);
    }
  }
  return total;
}

}  // namespace jobfit
