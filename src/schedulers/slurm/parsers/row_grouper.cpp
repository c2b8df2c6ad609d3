#include "schedulers/slurm/parsers/row_grouper.hpp"

#include "base/string_scanning.hpp"

namespace jobfit::slurm {
namespace {

constexpr size_t kMaxBufferedGroups = 4096;

// A truncated ID matches every ID that it is a prefix of.
bool is_step_of(const RowGroup& group, std::string_view job_id) {
  const std::string& id = group.record.job.id;
  return consume_suffix(job_id, "+") ? id.starts_with(job_id) : id == job_id;
}

}  // namespace

RowGroup* RowGrouper::find_group(std::string_view job_id) {
  if (is_streaming_ || job_id.empty() || job_id.ends_with('+')) return nullptr;
  const auto entry = groups_by_id_.find(std::string(job_id));
  return entry == groups_by_id_.end() ? nullptr : entry->second;
}

RowGroup& RowGrouper::add_group(std::string_view job_id) {
  if (groups_.size() == kMaxBufferedGroups) {
    is_streaming_ = !has_reordered_rows_;
    has_evicted_groups_ = true;
    emit_buffered_groups(is_streaming_ ? 0 : kMaxBufferedGroups - 1);
  }
  if (is_streaming_ && !groups_.empty()) {
    emit_group(*current_);
    current_->steps.clear();
    current_->source = RowGroup::Source::none;
    return *current_;
  }
  current_ = &groups_.emplace_back();
  if (!is_streaming_) {
    current_->index_key = job_id;
    groups_by_id_[current_->index_key] = current_;
  }
  return *current_;
}

RowGroup& RowGrouper::add_job_row(std::string_view job_id) {
  has_job_rows_ = true;
  RowGroup* const group = find_group(job_id);
  if (group == nullptr) return add_group(job_id);
  if (group->source != RowGroup::Source::job) {
    group->is_reordered = has_reordered_rows_ = true;
    return *(current_ = group);
  }
  const bool is_reordered = group->is_reordered;
  RowGroup& duplicate = add_group(job_id);
  duplicate.has_duplicate_id = !is_streaming_;
  duplicate.is_reordered = is_reordered;
  return duplicate;
}

RowGroup& RowGrouper::add_step_row(std::string_view job_id) {
  if (current_ != nullptr && is_step_of(*current_, job_id)) return *current_;
  RowGroup* const group = find_group(job_id);
  if (group == nullptr) return add_group(job_id);
  group->is_reordered = has_reordered_rows_ = true;
  return *(current_ = group);
}

void RowGrouper::emit_group(RowGroup& group) {
  JobRecord& record = group.record;
  if (group.source <= RowGroup::Source::external_step) return;
  const bool is_detached =
      group.source == RowGroup::Source::step && has_job_rows_ && has_evicted_groups_;
  if (is_detached || (group.has_duplicate_id && group.is_reordered)) {
    context_.report_error(
        fmt("the steps of job {} cannot be matched to its row: keep the rows in sacct's order",
            record.job.id),
        record.origin.line);
  }
  if (is_detached) return;
  for (const Step& step : group.steps) aggregator_.add(record, step);
  aggregator_.finish(record);
  merger_.add_record(std::move(record));
}

void RowGrouper::emit_buffered_groups(size_t remaining_count) {
  for (; groups_.size() > remaining_count; groups_.pop_front()) {
    RowGroup& group = groups_.front();
    const auto entry = groups_by_id_.find(group.index_key);
    if (entry != groups_by_id_.end() && entry->second == &group) groups_by_id_.erase(entry);
    emit_group(group);
  }
}

void RowGrouper::finish() {
  emit_buffered_groups(0);
  current_ = nullptr;
  merger_.finish();
}

}  // namespace jobfit::slurm
