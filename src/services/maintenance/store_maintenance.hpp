#pragma once

// Administrative operations on a store. Each blocks until a running ingest finishes.

#include <optional>
#include <string>
#include <vector>

#include "base/config.hpp"
#include "base/time.hpp"

namespace jobfit {

// Prevents a mistyped path from being treated as an empty store.
Result<> check_store_exists(const Path& store);

// Makes `store` site-wide. Root may pass `owner`; the process then switches to that user.
Result<> set_up_shared_store(const Path& store, const std::optional<std::string>& owner,
                             const Config& config);

struct CheckResult {
  std::vector<std::string> messages;
  bool has_errors = false;  // Rows were lost, or are dated in the future.
  std::int64_t job_count = 0;
};

// Verifies every table file, recovers what it can from damaged ones, and rebuilds derived data.
Result<CheckResult> check_store(const Path& store);

// Each returns the number of jobs removed.
Result<std::int64_t> prune_store(const Path& store, Timestamp cutoff, const Config& config);
Result<std::int64_t> prune_future_jobs(const Path& store);
Result<std::int64_t> erase_user(const Path& store, const std::string& user);

}  // namespace jobfit
