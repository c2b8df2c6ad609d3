#pragma once

#include <map>

#include "model/measurement.hpp"
#include "store/history/measurement_rows.hpp"
#include "store/history/table.hpp"
#include "store/layout.hpp"

namespace jobfit {

// All rows that have one key.
struct KeyRows {
  std::vector<JobRow> jobs;
  std::vector<MeasurementRow> measurements;
};

// A store as one reader sees it.
struct Snapshot {
  StoredTable<JobRow> jobs;
  StoredTable<MeasurementRow> measurements;
  OwnerPolicy owners;
  // The rows that an ingest of the user's spool would write. They replace stored rows by key.
  std::map<JobKey, KeyRows> overlay;

  // With non-empty `ids`, the spooled records of other jobs are not read.
  static Result<Snapshot> open(const StoreLayout& store, std::span<const std::string> ids = {});
};

// On NFS, reading a file that another host has replaced fails with ESTALE. This retries `read`.
template <class Read>
auto retry_if_stale(const Read& read) {
  constexpr int kMaxAttempts = 5;
  for (int attempt = 1;; ++attempt) {
    auto result = read();
    if (result || result.error().code.value() != ESTALE || attempt == kMaxAttempts) return result;
  }
}

}  // namespace jobfit
