#pragma once

#include <atomic>
#include <map>

#include "base/bounded_task_queue.hpp"
#include "base/config.hpp"
#include "measure/process_classifier.hpp"
#include "schedulers/backend.hpp"

namespace jobfit {

// A job may be requeued or its request changed at any time, so an older allocation is not current.
inline constexpr Seconds kMaxCurrentAllocationAge{10};

// A query for the owner and allocation of one process set, executed on another thread.
struct AllocationQuery {
  ProcessSetId set_id;
  bool can_use_cache = true;  // Whether a cached allocation is acceptable.

  Result<Allocation> allocation;
  bool is_stale = false;        // Cached so long ago that the job may have been requeued.
  Instant fetched_at;           // When the scheduler reported `allocation`.
  bool may_keep_limit = false;  // The site sets hook.keep_limit, and its scheduler supports that.
  std::optional<Bytes> max_request;  // The cap on a kept limit, if the site has one.
  std::optional<uid_t> owner;        // Of the job, according to the scheduler.
  std::string user_name;             // Of `set_id.uid`.
  bool is_login_account = false;     // The account has a login shell.
  std::atomic<bool> is_done = false;
};

// Queries the scheduler and caches the results, because on most of its nodes a parallel job has
// processes only during each step. Not thread-safe.
class AllocationCache {
 public:
  // With `is_persistent`, short-lived processes share their results through the user's cache.
  AllocationCache(Config config, bool is_persistent)
      : config_(std::move(config)), is_persistent_(is_persistent) {}

  // May block. Other threads may read the results only after `query.is_done` is set.
  void execute_query(AllocationQuery& query);

 private:
  struct Entry {
    Allocation allocation;
    Instant fetched_at;
  };

  struct MaxRequestEntry {
    std::optional<Bytes> max_request;
    Instant fetched_at;
  };

  void find_allocation(AllocationQuery& query);
  void restore_sizing_mark(Allocation& allocation, uid_t owner);
  std::optional<Bytes> find_max_request(const Allocation& allocation);

  Config config_;
  bool is_persistent_;
  std::map<std::string, Entry> entries_;
  std::map<std::string, MaxRequestEntry> max_requests_;  // By user, account, queue and QOS.
  BoundedTaskQueue store_queue_{kKiB};                   // A hung store must not block the queries.
};

}  // namespace jobfit
