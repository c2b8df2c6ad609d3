#include "services/effective_user.hpp"

#include <grp.h>
#include <unistd.h>

namespace jobfit {

bool acts_for_users(const StoreLayout& store) { return geteuid() == 0 && store.is_shared(); }

uid_t get_spool_owner(const StoreLayout& store, uid_t job_owner) {
  return acts_for_users(store) ? job_owner : geteuid();
}

std::vector<gid_t> get_current_groups() {
  std::vector<gid_t> groups(std::max(getgroups(0, nullptr), 0));
  groups.resize(std::max(getgroups(static_cast<int>(groups.size()), groups.data()), 0));
  return groups;
}

Result<> run_as_user(const UserEntry& account, std::function_ref<Result<>()> action) {
  const gid_t original_gid = getegid();
  const std::vector<gid_t> original_groups = get_current_groups();
  const std::vector<gid_t> groups = account.get_groups();
  const auto make_switch_error = [&] {
    return make_errno_error("cannot switch to user {}", account.login);
  };
  if (setgroups(groups.size(), groups.data()) != 0) return make_switch_error();
  Result<> result =
      setegid(account.gid) == 0 && seteuid(account.uid) == 0 ? action() : make_switch_error();
  if (seteuid(0) != 0 || setegid(original_gid) != 0 ||
      setgroups(original_groups.size(), original_groups.data()) != 0)
    std::abort();  // The next user's jobs would be handled with this user's rights.
  return result;
}

}  // namespace jobfit
