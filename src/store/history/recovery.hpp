#pragma once

// Finds a store's missing and damaged files, and the rows that can be recovered. The caller must
// hold the write lock. Each step can be repeated after an interruption.

#include <string>
#include <vector>

#include "store/history/manifest.hpp"
#include "store/history/pending_rows.hpp"

namespace jobfit {

enum class Verification {
  file_sizes,  // Compares with the manifest.
  contents,    // Also decodes every table file, and invalidates all derived data.
};

struct DamageReport {
  // The blocks of history whose files are missing or quarantined.
  std::vector<int> job_blocks;
  std::vector<int> measurement_blocks;
  std::vector<std::string> messages;

  bool has_lost_files() const { return !job_blocks.empty() || !measurement_blocks.empty(); }
};

// Quarantines damaged files of history, and makes the next commit rewrite damaged derived files.
Result<DamageReport> detect_damage(const StoreLayout& store, Manifest& manifest,
                                   Verification verification);

// Adds the rows of the lost blocks that survive in quarantined files and users' copies, and an
// unreported row for each key whose measurements must be joined again.
Result<> load_recoverable_rows(const StoreLayout& store, const DamageReport& damage,
                               Verification verification, PendingRows& pending);

// Call after the recoverable rows are committed.
Result<> finish_recovery(const StoreLayout& store);

// Removes the quarantined files that were last modified before `time`.
Result<> remove_quarantined_files(const StoreLayout& store, Timestamp time);

}  // namespace jobfit
