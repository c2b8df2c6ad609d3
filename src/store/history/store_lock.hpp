#pragma once

#include <sys/types.h>

#include "store/layout.hpp"

namespace jobfit {

// Fails unless the current user owns `store`, or may become its owner. Files that another user
// wrote there, even root, could be inaccessible to the owner.
Result<> check_store_owner(const StoreLayout& store);

// Whether `device` is mounted so that fcntl locks exclude only the processes of one host.
// `mountinfo` is the content of /proc/self/mountinfo.
bool has_host_local_locks(std::string_view mountinfo, dev_t device);

// An exclusive lock between processes and hosts. Since an fcntl lock is host-local on some mounts,
// the holder also creates the symlink PATH.holder, which is atomic on all of them.
class StoreLock {
 public:
  // If another process holds the fcntl lock, calls `should_wait`. Fails with
  // `device_or_resource_busy` if that returns false, or if only the symlink excludes this process.
  static Result<StoreLock> acquire(const Path& path, std::function_ref<bool()> should_wait);

  StoreLock(StoreLock&&) = default;
  ~StoreLock();

 private:
  StoreLock(Fd file, Path holder_path)
      : file_(std::move(file)), holder_path_(std::move(holder_path)) {}

  Fd file_;
  Path holder_path_;
};

}  // namespace jobfit
