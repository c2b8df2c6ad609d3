#pragma once

// Reads the spool for history. In a shared store its directories belong to other users and are
// untrusted: a record is attributed to the owner of its file, and symlinks are not followed.

#include <functional>

#include "model/job_record.hpp"
#include "model/measurement.hpp"
#include "store/layout.hpp"

namespace jobfit {

// A finished record is retained because the other ranks of its job read it when they end. An
// unfinished one is retained until its writer must have exited; otherwise the cleanup could remove
// the final record that has just replaced it.
inline constexpr std::chrono::hours kFinishedRetention{1};
inline constexpr std::chrono::days kUnfinishedRetention{7};

// A later date would make every real job look old to reports and the predictor. The day allows for
// a wrong time zone or clock.
inline Timestamp get_max_record_time() {
  return floor<std::chrono::seconds>(now()) + std::chrono::days(1);
}

// A file that was read and is past its retention period.
struct ExpiredFile {
  Path directory;
  std::string name;
};

struct SpoolReadOptions {
  std::function<void(Measurement&&)> on_record;
  std::function<void(JobRecord&&)> on_note;  // If empty, notes are skipped.
  std::function<void(const std::string&)> on_error;
  std::optional<uid_t> only_uid;                           // Applies only to a shared store.
  std::function<bool(std::string_view name)> name_filter;  // If set, selects the files to read.
};

// Returns the files that may be removed once their records are stored.
std::vector<ExpiredFile> read_spool(const StoreLayout& store, const SpoolReadOptions& options);

void remove_expired_files(std::span<const ExpiredFile> files);

// Renames each entry that is named after one UID but owned by another, because it prevents that
// user from writing records. Returns a warning for each.
std::vector<std::string> quarantine_misowned_entries(const StoreLayout& store);

// Removes the records of `user`. After an error it removes the rest, then returns that error.
Result<> erase_spooled_records(const StoreLayout& store, const std::string& user);

}  // namespace jobfit
