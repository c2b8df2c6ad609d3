#pragma once

// One user's request changes, as STORE/spool/UID/changes/NAME.json with one change in each file.

#include <vector>

#include "model/request_change.hpp"
#include "store/spool/spool.hpp"

namespace jobfit {

// One line of JSON.
std::string encode_change(const RequestChange& change);

inline constexpr std::string_view kChangeDirectoryName = "changes";

// Removes the changes to the jobs of `user` from the log in `directory`.
void erase_user_changes(const Path& directory, std::string_view user);

class ChangeLog {
 public:
  explicit ChangeLog(Spool spool);

  // Records a change that has been made.
  Result<> add_change(const RequestChange& change) const;

  // Records a change before its commands run, and returns the path for the two functions below.
  // `options` are those of make_update_commands, with which another process can finish the change.
  Result<Path> begin_change(const RequestChange& change,
                            std::span<const std::string> options) const;
  static Result<> commit_change(const Path& file, const RequestChange& change);
  static void discard_change(const Path& file);

  struct UnfinishedChange {
    Path file;
    RequestChange change;
    std::vector<std::string> options;
  };
  std::vector<UnfinishedChange> read_unfinished_changes() const;

  // Those to the jobs of `user`, or to all jobs if it is empty, sorted by time. Includes unfinished
  // changes, and skips unreadable files.
  std::vector<RequestChange> read_changes(std::string_view user = {}) const;

  // When a change was last begun, committed or discarded.
  std::optional<Timestamp> get_modification_time() const;

  void remove_changes_before(Timestamp time) const;

  // Blocks until no other process holds the lock. Closing the result releases it.
  Result<Fd> acquire_lock() const;

 private:
  Result<> create_directory() const;

  Spool spool_;
  Path directory_;
};

}  // namespace jobfit
