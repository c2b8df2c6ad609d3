#include "store/history/related_run_scan.hpp"

#include "model/attempt_matching.hpp"

namespace jobfit {

void TimeSpan::add(std::optional<Timestamp> time) {
  has_undated_ |= !time;
  if (!time) return;
  range_ = range_ ? TimeRange{std::min(range_->first, *time), std::max(range_->last, *time)}
                  : TimeRange{*time, *time};
}

ScanFilter TimeSpan::make_related_filter() const {
  if (has_undated_ || !range_) return {};
  return {.since = range_->first - kRelatedRunWindow,
          .until = range_->last + kRelatedRunWindow + std::chrono::seconds(1)};
}

void RelatedRunScan::add_killed_job(const JobAttempt& job) {
  users_and_names_.emplace(job.user, job.name);
  time_span_.add(get_last_seen(job));
}

Result<> RelatedRunScan::read_runs(StoredTable<JobRow>& jobs, RelatedRunIndex& index) const {
  if (empty()) return {};
  ScanFilter filter = time_span_.make_related_filter();
  if (users_and_names_.size() == 1) std::tie(filter.user, filter.name) = *users_and_names_.begin();
  return jobs.scan(filter, [&](const JobRow& row) {
    if (users_and_names_.contains({row.job.user, row.job.name})) index.add_job(row.job);
  });
}

}  // namespace jobfit
