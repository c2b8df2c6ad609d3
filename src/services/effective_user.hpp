#pragma once

// How root acts for the owner of a job. With the owner's IDs it follows no link of theirs with its
// own rights, and it can write under NFS root squashing.

#include "base/host.hpp"
#include "store/layout.hpp"

namespace jobfit {

// Whether this process is root and `store` is shared. It then uses each user's own files there.
bool acts_for_users(const StoreLayout& store);

// The user whose spool this process uses for the jobs of `job_owner`.
uid_t get_spool_owner(const StoreLayout& store, uid_t job_owner);

// The supplementary groups of the calling thread.
std::vector<gid_t> get_current_groups();

// Calls `action` with the effective IDs of `account` in all threads. The caller must be root.
Result<> run_as_user(const UserEntry& account, std::function_ref<Result<>()> action);

}  // namespace jobfit
