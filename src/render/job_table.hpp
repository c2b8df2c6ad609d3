#pragma once

#include <set>

#include "model/job_record.hpp"
#include "model/measurement_aggregation.hpp"
#include "model/resource_issue.hpp"
#include "render/table.hpp"

namespace jobfit {

// One row per job: all fields in JSON and CSV, and a subset that fits 80 columns on a terminal.
class JobTable {
 public:
  explicit JobTable(Format format);

  void add_row(const LoadedAttempt& attempt);
  void finish();

 private:
  Format format_;
  Table table_;
  std::int64_t row_count_ = 0;
  std::array<std::int64_t, kResourceIssueCount> issue_counts_{};
  std::set<char> used_markers_;  // For the legend.
};

}  // namespace jobfit
