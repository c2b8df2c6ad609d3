#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/config.hpp"
#include "store/history/store_writer.hpp"

namespace jobfit {

// Another thread may read this while an ingest runs.
struct IngestProgress {
  enum class Stage { opening, reading, storing };
  std::atomic<Stage> stage;
  std::atomic<std::int64_t> record_count;  // Excludes skipped records.
  std::atomic<std::int64_t> stored_count;
};

// The spool is always ingested. The scheduler is queried if `since` is set, or if `files` is empty
// and an earlier query left a watermark.
struct IngestRequest {
  Path store;
  std::vector<std::string> files;
  std::optional<Timestamp> since;
  bool current_user_only = false;  // Restricts the scheduler query.
  bool spool_only = false;
  bool omit_repeated_warnings = false;  // Of the spool.

  std::function<bool()> should_wait = [] { return true; };  // Called if the store is locked.
  std::shared_ptr<IngestProgress> progress = std::make_shared<IngestProgress>();
};

struct IngestResult {
  ChangeCounts changes;
  std::map<std::string, std::int64_t> skipped;  // By reason.
  std::int64_t expired_count = 0;               // Jobs older than history.keep_days.
  std::vector<std::string> errors;              // Input that could not be read.
  std::vector<std::string> warnings;
};

// Stores all readable input, even if other input has errors.
Result<IngestResult> ingest_records(const IngestRequest& request, const Config& config);

// Ingests the spool before a query if the engine is Trino, which cannot read the spool, or if the
// spool has a backlog. Does nothing if the store is locked.
void ingest_pending_records(const Path& store, const Config& config);

}  // namespace jobfit
