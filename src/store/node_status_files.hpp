#pragma once

// The latest NodeStatus of each agent. STORE/live/HOST lists all jobs, and only the store's owner
// can read it. In a shared store, STORE/spool/UID/live/HOST lists the jobs of one user.

#include "analysis/cluster/node_status.hpp"
#include "store/layout.hpp"

namespace jobfit {

// The directory of user `uid` or, without one, that of all jobs.
Path get_node_status_directory(const StoreLayout& store, std::optional<uid_t> uid);

// Both need the file credentials of user `uid` or, without one, of the store's owner.
Result<> write_node_status(const StoreLayout& store, std::optional<uid_t> uid,
                           const NodeStatus& status);
void remove_node_status(const StoreLayout& store, std::optional<uid_t> uid,
                        const std::string& host);

struct NodeStatusListing {
  Instant time;                      // When the directory was read.
  std::vector<NodeStatus> statuses;  // Sorted by host.
  std::optional<Error> first_error;
};

// Omits the statuses that are more than a day old. A missing `directory` has none.
NodeStatusListing read_node_statuses(const Path& directory);

// Removes each file of STORE/live that lists a job of `user`. A running agent writes it again.
void erase_node_statuses(const StoreLayout& store, const std::string& user);

}  // namespace jobfit
