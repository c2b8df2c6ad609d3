#pragma once

// User accounts. Each function may block on a directory service such as LDAP.

#include <string_view>
#include <vector>

#include "base/file.hpp"

namespace jobfit {

// False if the account's shell is nologin or false, as for a service account.
bool can_log_in(uid_t uid);

// Sets the calling thread's fsuid, fsgid and groups to those of `uid`. Does nothing unless root.
class ScopedFileCredentials {
 public:
  explicit ScopedFileCredentials(uid_t uid);
  ScopedFileCredentials(const ScopedFileCredentials&) = delete;
  ScopedFileCredentials& operator=(const ScopedFileCredentials&) = delete;
  ~ScopedFileCredentials();

 private:
  std::vector<gid_t> original_groups_;
};

// Calls `action` with the file credentials of the owner of `path`.
Result<> run_as_owner(const Path& path, std::function_ref<Result<>()> action);

// Appends `text` to the terminal or file `stream`, if `uid` owns it. May block indefinitely.
void notify_user(uid_t uid, const Path& stream, std::string_view text);

}  // namespace jobfit
