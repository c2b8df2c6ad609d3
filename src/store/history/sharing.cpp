#include "store/history/sharing.hpp"

#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "store/history/publisher.hpp"

namespace jobfit {
namespace {

constexpr std::uint16_t kReadWriteExecute = 7;
constexpr std::uint16_t kReadExecute = 5;

// An ACL in the kernel's format (linux/posix_acl_xattr.h). The owner has all permissions, user
// `uid` has `granted`, and nobody else has any.
struct PosixAcl {
  struct Entry {
    enum Tag : std::uint16_t { owner = 1, user = 2, group = 4, mask = 16, other = 32 } tag;
    std::uint16_t permissions = 0;
    std::uint32_t id = UINT32_MAX;
  };

  PosixAcl(uid_t uid, std::uint16_t granted)
      : entries{{{Entry::owner, kReadWriteExecute},
                 {Entry::user, granted, uid},
                 {Entry::group},
                 {Entry::mask, granted},
                 {Entry::other}}} {}

  std::uint32_t version = 2;
  std::array<Entry, 5> entries;
};

Result<> set_acl(const Path& directory, const char* attribute, const PosixAcl& acl) {
  if (setxattr(directory.c_str(), attribute, &acl, sizeof acl, 0) == 0) return {};
  return make_errno_error(
      "cannot set a POSIX access control list on {}, which a shared store needs",
      directory.native());
}

Result<> set_mode(const Path& directory, mode_t mode) {
  if (chmod(directory.c_str(), mode) == 0) return {};
  return make_errno_error("cannot set the permissions of {}", directory.native());
}

}  // namespace

// The store stays private until the last step. As in /tmp, any user can create a directory in the
// spool and only its creator can remove it. The default ACL gives the store's owner access to each.
Result<> share_store(const StoreLayout& store) {
  const PosixAcl default_acl(geteuid(), kReadWriteExecute);
  return make_directory(store.spool(), 0700)
      .and_then([&] { return set_acl(store.spool(), "system.posix_acl_default", default_acl); })
      .and_then([&] { return mark_unpublished(store); })
      .and_then([&] { return make_directory(store.users(), 0700); })
      .and_then([&] { return set_mode(store.users(), 0711); })
      .and_then([&] { return set_mode(store.spool(), 01733); })
      .and_then([&] { return set_mode(store.root, 0755); });
}

Result<> make_published_directory(const StoreLayout& store, uid_t uid) {
  const Path directory = store.get_published_directory(uid);
  return make_directory(directory, 0700).and_then([&] {
    return set_acl(directory, "system.posix_acl_access", PosixAcl(uid, kReadExecute));
  });
}

std::vector<Path> list_published_directories(const StoreLayout& store) {
  std::error_code ignored;
  return std::filesystem::directory_iterator(store.users(), ignored) |
         std::views::transform(&std::filesystem::directory_entry::path) |
         std::ranges::to<std::vector>();
}

}  // namespace jobfit
