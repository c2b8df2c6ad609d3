#pragma once

// Groups the rows of a sacct table by job. sacct prints each job's steps directly after it, but a
// saved table may have been sorted.

#include <deque>
#include <string>
#include <unordered_map>
#include <vector>

#include "schedulers/slurm/parsers/resize.hpp"
#include "schedulers/slurm/parsers/steps.hpp"

namespace jobfit::slurm {

struct RowGroup {
  // The row that `record` was parsed from. A later value replaces an earlier one.
  enum class Source { none, external_step, step, job };

  JobRecord record;
  std::vector<Step> steps;
  std::string index_key;  // In RowGrouper's index, unless it is streaming.
  Source source{};
  bool has_job_row_usage = false;  // Old versions put usage on the job's row.
  bool has_duplicate_id = false;   // An earlier group has the same ID.
  bool is_reordered = false;       // Some step did not directly follow the job's other rows.
};

// Buffers the most recent groups. A long table in sacct's order is streamed instead.
class RowGrouper {
 public:
  explicit RowGrouper(ParseContext& context) : context_(context), merger_(context) {}

  // The group of the previous row, or null.
  RowGroup* get_current_group() const { return current_; }

  // These return the group of a row with `job_id`, which becomes the current group.
  RowGroup& add_job_row(std::string_view job_id);
  RowGroup& add_step_row(std::string_view job_id);

  // Emits all buffered groups.
  void finish();

 private:
  RowGroup* find_group(std::string_view job_id);
  RowGroup& add_group(std::string_view job_id);
  void emit_group(RowGroup& group);
  void emit_buffered_groups(size_t remaining_count);

  ParseContext& context_;
  ResizeMerger merger_;
  StepAggregator aggregator_;
  std::deque<RowGroup> groups_;
  std::unordered_map<std::string, RowGroup*> groups_by_id_;  // Empty while streaming.
  RowGroup* current_ = nullptr;
  bool is_streaming_ = false;
  bool has_reordered_rows_ = false;
  bool has_evicted_groups_ = false;
  bool has_job_rows_ = false;
};

}  // namespace jobfit::slurm
