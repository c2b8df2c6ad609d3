#pragma once

#include <sys/types.h>

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <utility>

#include "base/bytes.hpp"
#include "base/result.hpp"

namespace jobfit {

using Path = std::filesystem::path;

// Owns a file descriptor, and closes it on destruction.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int descriptor) : descriptor_(descriptor) {}
  Fd(Fd&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  Fd& operator=(Fd other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~Fd();

  int get() const { return descriptor_; }
  explicit operator bool() const { return descriptor_ >= 0; }

 private:
  int descriptor_ = -1;
};

// Adds O_CLOEXEC to `flags`.
Result<Fd> open_file(const Path& path, int flags, mode_t mode = 0666);

// Reads to end of file, and fails above `max_size`. `name` appears in error messages.
Result<std::string> read_all(int fd, std::string_view name, Bytes max_size = kMiB * 64);
Result<std::string> read_file(const Path& path, Bytes max_size = kMiB * 64);

Result<> write_all(int fd, std::string_view text, std::string_view name);

enum class Sync { no, to_disk };

// Replaces `path` atomically, by renaming a hidden temporary file in the same directory.
Result<> replace_file(const Path& path, std::string_view text, mode_t mode, Sync sync);

// Creates `path` with `mode`, and any missing parents with the default mode and umask.
Result<> make_directory(const Path& path, mode_t mode);

// Visits `path`, or each file below it if it is a directory. Follows symlinks, because workflows
// stage their inputs as symlinks, but visits no directory twice.
Result<> for_each_file(const Path& path, std::function_ref<void(const Path&)> visit);

enum class Wait { no, yes };

// Acquires an fcntl record lock, which NFS, Lustre and GPFS all enforce across hosts. The lock is
// released when `file` is closed or the process exits. Returns false if another process holds it.
Result<bool> lock_file(const Fd& file, std::string_view name, Wait wait);

}  // namespace jobfit
