#pragma once

#include <map>
#include <string>

#include "model/job_attempt.hpp"
#include "store/layout.hpp"

namespace jobfit {

// A salted hash of each erased login and the time of its erasure, so that an ingest of old logs
// does not restore the user's jobs.
class ErasedUsers {
 public:
  static Result<ErasedUsers> load(const StoreLayout& store);

  // Whether a record of `user` from `time` predates an erasure. An undated record does.
  bool is_erased(const std::string& user, std::optional<Timestamp> time) const;
  bool is_erased(const JobAttempt& job) const;

  Result<> add_user(const std::string& user, Timestamp time);

 private:
  Path file_;
  std::uint64_t salt_ = 0;
  std::map<std::uint64_t, Timestamp> erase_times_;  // By hash.
};

}  // namespace jobfit
