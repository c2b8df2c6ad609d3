#pragma once

// The write-ahead log of `submit --retry`, from which an interrupted command resumes. An entry is
// written before its submit command starts, and that command writes its output to `reply_path`.
// A killed job is therefore resubmitted at most once, whenever jobfit is interrupted.

#include <string>
#include <vector>

#include "analysis/sizing/retry.hpp"
#include "store/spool/spool.hpp"

namespace jobfit {

class RetryJournal {
 public:
  struct Entry {
    // The ID, start and end of the attempt being retried. The ID is empty in the first entry.
    JobAttempt killed_job;
    RetryState retry_state;
    Path reply_path;
    Timestamp time;  // Just before the submission.
  };

  // `identity` is the submission's unique key. Fails if another process holds the journal's lock.
  static Result<RetryJournal> open(const Spool& spool, std::string_view identity);

  const std::vector<Entry>& entries() const { return entries_; }
  Result<Entry> add_entry(const JobAttempt& killed_job, const RetryState& retry_state);

  // Call only if the scheduler has certainly not accepted the last entry's submission.
  void remove_last_entry();

  // Call after all jobs have ended. The same command then starts a new submission.
  void remove_all_entries();

 private:
  Path get_file_path(size_t index, std::string_view extension) const;

  Path directory_;
  Fd lock_;
  std::vector<Entry> entries_;
};

}  // namespace jobfit
