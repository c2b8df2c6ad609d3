#include "services/agent/account.hpp"

#include <fcntl.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/host.hpp"
#include "services/effective_user.hpp"

namespace jobfit {
namespace {

// glibc's setgroups would change every thread.
void set_thread_groups(const std::vector<gid_t>& groups) {
  syscall(SYS_setgroups, groups.size(), groups.data());
}

}  // namespace

bool can_log_in(uid_t uid) {
  const auto account = find_user(uid);
  return !account || !(account->shell.ends_with("/nologin") || account->shell.ends_with("/false"));
}

ScopedFileCredentials::ScopedFileCredentials(uid_t uid) {
  constexpr gid_t kNobody = 65534;
  if (geteuid() != 0) return;
  original_groups_ = get_current_groups();
  const auto account = find_user(uid);
  set_thread_groups(account ? account->get_groups() : std::vector<gid_t>());
  setfsgid(account ? account->gid : kNobody);
  setfsuid(uid);
}

ScopedFileCredentials::~ScopedFileCredentials() {
  if (geteuid() != 0) return;
  setfsuid(0);
  setfsgid(getegid());
  set_thread_groups(original_groups_);
}

Result<> run_as_owner(const Path& path, std::function_ref<Result<>()> action) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return make_errno_error("cannot access {}", path.native());
  const ScopedFileCredentials credentials(status.st_uid);
  return action();
}

void notify_user(uid_t uid, const Path& stream, std::string_view text) {
  const ScopedFileCredentials credentials(uid);
  const auto file = open_file(stream, O_WRONLY | O_APPEND | O_NOCTTY | O_NONBLOCK | O_NOFOLLOW);
  struct stat status{};
  if (!file || fstat(file->get(), &status) != 0 || status.st_uid != uid) return;
  const std::string_view line_end = S_ISCHR(status.st_mode) ? "\r\n" : "\n";
  std::ignore = write_all(file->get(), fmt("{0}{1}{0}", line_end, text), "");
}

}  // namespace jobfit
