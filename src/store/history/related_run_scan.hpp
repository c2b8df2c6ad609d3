#pragma once

#include <set>

#include "analysis/verdict/related_runs.hpp"
#include "store/history/table.hpp"

namespace jobfit {

// The range of the times of a set of jobs.
class TimeSpan {
 public:
  void add(std::optional<Timestamp> time);

  bool empty() const { return !range_ && !has_undated_; }

  // Selects at least the rows that may be related to a job at one of these times.
  ScanFilter make_related_filter() const;

 private:
  std::optional<TimeRange> range_;
  bool has_undated_ = false;
};

// Reads the stored runs that are related to any number of killed jobs, in one scan.
class RelatedRunScan {
 public:
  void add_killed_job(const JobAttempt& job);

  bool empty() const { return users_and_names_.empty(); }

  Result<> read_runs(StoredTable<JobRow>& jobs, RelatedRunIndex& index) const;

 private:
  std::set<std::pair<std::string, std::string>> users_and_names_;
  TimeSpan time_span_;
};

}  // namespace jobfit
