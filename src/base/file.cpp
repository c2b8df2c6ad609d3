#include "base/file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <set>

namespace jobfit {

Fd::~Fd() {
  if (descriptor_ >= 0) close(descriptor_);
}

Result<Fd> open_file(const Path& path, int flags, mode_t mode) {
  Fd file(open(path.c_str(), flags | O_CLOEXEC, mode));
  if (!file) return make_errno_error("cannot open {}", path.native());
  return file;
}

Result<std::string> read_all(int fd, std::string_view name, Bytes max_size) {
  std::string text;
  std::array<char, 16384> buffer;
  while (std::ssize(text) <= max_size.count()) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(fd, buffer.data(), buffer.size()));
    if (count < 0) return make_errno_error("cannot read {}", name);
    if (count == 0) return text;
    if (struct stat status{}; text.size() == buffer.size() && fstat(fd, &status) == 0)
      text.reserve(std::min<std::int64_t>(status.st_size, max_size.count()));
    text.append(buffer.data(), count);
  }
  return make_error("{} is larger than the limit of {}", name, max_size);
}

Result<std::string> read_file(const Path& path, Bytes max_size) {
  const auto file = open_file(path, O_RDONLY);
  if (!file) return propagate_error(file);
  return read_all(file->get(), path.native(), max_size);
}

Result<> write_all(int fd, std::string_view text, std::string_view name) {
  while (!text.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(write(fd, text.data(), text.size()));
    if (count < 0) return make_errno_error("cannot write {}", name);
    text.remove_prefix(count);
  }
  return {};
}

Result<> replace_file(const Path& path, std::string_view text, mode_t mode, Sync sync) {
  std::string temporary_path = path.parent_path() / fmt(".{}.XXXXXX", path.filename().native());
  const Fd file(mkostemp(temporary_path.data(), O_CLOEXEC));
  if (!file) return make_errno_error("cannot write {}", path.native());
  Result<> result = write_all(file.get(), text, path.native());
  // NFS flushes data and reports a full disk on close, so a close must precede the rename.
  if (result && (fchmod(file.get(), mode) != 0 || close(dup(file.get())) != 0 ||
                 (sync == Sync::to_disk && fsync(file.get()) != 0) ||
                 rename(temporary_path.c_str(), path.c_str()) != 0)) {
    result = make_errno_error("cannot write {}", path.native());
  }
  if (!result) unlink(temporary_path.c_str());
  return result;
}

Result<> make_directory(const Path& path, mode_t mode) {
  const Path directory = path.has_filename() ? path : path.parent_path();
  std::error_code parent_error;
  std::filesystem::create_directories(directory.parent_path(), parent_error);
  if (mkdir(directory.c_str(), mode) != 0 && errno != EEXIST) {
    if (errno == ENOENT && parent_error && directory.has_parent_path())
      errno = parent_error.value();  // The reason why the parent is missing.
    return make_errno_error("cannot create {}", directory.native());
  }
  return {};
}

Result<> for_each_file(const Path& path, std::function_ref<void(const Path&)> visit) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  if (!is_directory(path, ignored)) {
    visit(path);
    return {};
  }
  std::set<Path> visited{canonical(path, ignored)};
  std::error_code error;
  fs::recursive_directory_iterator entry(path, fs::directory_options::follow_directory_symlink,
                                         error);
  for (; !error && entry != std::default_sentinel; entry.increment(error)) {
    if (entry->is_regular_file(ignored)) {
      visit(*entry);
    } else if (!entry->is_directory(ignored) ||
               !visited.insert(canonical(*entry, ignored)).second) {
      entry.disable_recursion_pending();
    }
  }
  if (error) return make_error("cannot list {}: {}", path.native(), error.message());
  return {};
}

Result<bool> lock_file(const Fd& file, std::string_view name, Wait wait) {
  struct flock lock{.l_type = F_WRLCK, .l_whence = SEEK_SET};
  const int command = wait == Wait::yes ? F_SETLKW : F_SETLK;
  if (TEMP_FAILURE_RETRY(fcntl(file.get(), command, &lock)) == 0) return true;
  if (errno == EACCES || errno == EAGAIN) return false;
  if (errno == ENOSYS) {
    return make_error(
        "cannot lock {}: its file system does not support locks. Mount Lustre with `flock` instead "
        "of `noflock`, or use a store on another file system",
        name);
  }
  return make_errno_error("cannot lock {}", name);
}

}  // namespace jobfit
