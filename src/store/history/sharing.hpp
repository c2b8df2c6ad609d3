#pragma once

// The permissions of a shared store. POSIX ACLs let an unprivileged account grant access to exactly
// one other account.

#include <vector>

#include "store/layout.hpp"

namespace jobfit {

// Makes the current user's store accessible to all users. The next commit publishes all history.
Result<> share_store(const StoreLayout& store);

// Creates the published directory of `uid`: readable by that user, writable only by the owner.
Result<> make_published_directory(const StoreLayout& store, uid_t uid);

std::vector<Path> list_published_directories(const StoreLayout& store);

}  // namespace jobfit
