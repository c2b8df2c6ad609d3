#pragma once

#include <map>
#include <unordered_map>

#include "model/request_change.hpp"
#include "store/layout.hpp"

namespace jobfit {

// Request changes by job number. Each list is sorted by time.
class ChangesByJob {
 public:
  void add_change(const RequestChange& change);

  // Those of any element of the job or array `id`.
  std::span<const RequestChange> get_changes(std::string_view id) const;
  // Those that cover the job or element `id`.
  std::vector<const RequestChange*> find_covering_changes(std::string_view id) const;

 private:
  std::map<std::string, std::vector<RequestChange>, std::less<>> changes_by_number_;
};

// Reads the log of each job's owner on first use. A log that cannot be read is empty.
class ChangeIndex {
 public:
  explicit ChangeIndex(Path store);

  // See find_applied_changes.
  std::vector<const RequestChange*> find_changes(const JobAttempt& job);

  // Sets the original request of `job`, if it has none and a change applies to it.
  void set_original_request(JobAttempt& job);

 private:
  StoreLayout store_;
  bool may_have_changes_;
  std::unordered_map<std::string, ChangesByJob> changes_by_user_;
};

}  // namespace jobfit
