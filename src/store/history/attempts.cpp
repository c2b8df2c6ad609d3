#include "store/history/attempts.hpp"

#include "model/abandoned_run.hpp"
#include "model/attempt_matching.hpp"
#include "model/merge.hpp"
#include "store/history/authorship.hpp"
#include "store/history/codec.hpp"
#include "store/history/column_conversion.hpp"
#include "store/history/derived_fields.hpp"

namespace jobfit {
namespace {

// The record of a running job has neither its final usage nor its final state.
void clear_usage(JobAttempt& job) {
  job.elapsed = job.cpu_time = std::nullopt;
  job.reported_peak.reset();
  job.state.reset();
}

// After a resize, Slurm has one record for each size, and a query may return only the last. Its
// submit time is that of the resize.
bool starts_at_resize(const JobRow& row, const JobRow& whole) {
  const JobAttempt& job = row.job;
  return !row.is_from_note && !whole.is_from_note && job.start && job.submit == job.start &&
         whole.job.submit && whole.job.start && whole.job.start < job.start &&
         whole.job.submit < job.submit && job.assumed_offset == whole.job.assumed_offset;
}

// Extends `job` back to the start of `whole`, which has the original request.
void extend_to_start(JobAttempt& job, const JobAttempt& whole) {
  if (job.elapsed) *job.elapsed += *job.start - *whole.start;
  job.cpu_time = job.end == whole.end ? whole.cpu_time : std::nullopt;
  job.submit = whole.submit;
  job.start = whole.start;
  job.memory = whole.memory;
  job.cores = whole.cores;
  job.nodes = whole.nodes;
  job.hosts = whole.hosts;
}

// Prefers the values of `newer`, except where `older` is more complete or more exact.
JobRow merge_rows(JobRow older, JobRow newer) {
  if (starts_at_resize(newer, older)) extend_to_start(newer.job, older.job);
  if (starts_at_resize(older, newer)) extend_to_start(older.job, newer.job);
  const bool is_estimate = newer.job.times_estimated && has_ended(older.job);
  const bool is_stale =
      !has_ended(newer.job) && (has_ended(older.job) || older.job.elapsed > newer.job.elapsed);
  // A note only fills missing fields of a scheduler's final record, in either order of arrival.
  const bool one_is_note =
      older.is_from_note != newer.is_from_note && has_ended(older.job) && has_ended(newer.job);
  if (one_is_note ? newer.is_from_note : is_estimate || is_stale) std::swap(older, newer);
  JobAttempt& job = newer.job;
  older.job.times_estimated = false;
  if (has_ended(job) && job.state && !has_ended(older.job)) clear_usage(older.job);
  // A log that was truncated between a job and its steps gives too low a peak.
  const auto rank_peak = [](const JobAttempt& record) {
    return std::tuple(record.reported_peak.has_value(), -std::to_underlying(record.reported_kind),
                      record.reported_peak);
  };
  const bool is_older_noted = older.is_from_note || older.has_noted_peak;
  const bool is_newer_noted = newer.is_from_note || newer.has_noted_peak;
  const bool one_peak_is_noted = is_older_noted != is_newer_noted && has_ended(older.job) &&
                                 has_ended(job) && older.job.reported_peak && job.reported_peak;
  if (one_peak_is_noted ? is_newer_noted : rank_peak(older.job) > rank_peak(job)) {
    newer.has_noted_peak = is_older_noted && !newer.is_from_note;
    job.reported_peak = older.job.reported_peak;
    job.reported_kind = older.job.reported_kind;
  }
  for (const auto member : {&JobAttempt::cluster, &JobAttempt::name, &JobAttempt::user,
                            &JobAttempt::account, &JobAttempt::queue}) {
    if (is_truncation_of(job.*member, older.job.*member)) job.*member = older.job.*member;
  }
  merge_missing_fields(static_cast<JobRecord&>(newer), std::move(older));
  return newer;
}

void derive_row(JobRow& row, std::span<const Measurement> measurements, Instant current_time) {
  row.origin.format = row.is_reported ? kStoreFormat : kMeasurementFormat;
  if (measurements.empty()) {
    row.last_seen = get_last_seen(row.job);
    derive_fields(row, nullptr, {}, row.derived);
    return;
  }
  const AggregatedMeasurement measured = row.is_reported
                                             ? attach_measurements(row.job, measurements)
                                             : aggregate_measurements(measurements);
  if (!row.is_reported) {
    row.job = make_launch_attempt(measured.total);
    end_if_abandoned(row.job, measured.total, current_time);
  }
  row.last_seen = get_last_seen(row.job).value_or(ceil<std::chrono::seconds>(measured.total.end()));
  derive_fields(row, &measured, measurements, row.derived);
}

void complete_row(JobRow& row, std::span<const Measurement> measurements, OwnerPolicy owners,
                  Instant current_time) {
  derive_row(row, measurements, current_time);
  row.derived.peak_author = find_peak_author(row, measurements);
  row.derived.site_flags = 0;
  row.derived.site_peak.reset();
  row.derived.site_idle_gpus.reset();
  if (owners == OwnerPolicy::must_match) derive_site_fields(row, measurements);
}

}  // namespace

JobKey normalize_record(JobRecord& record) {
  const JobAttempt& job = record.job;
  const auto make_synthetic_id = [&] {
    return fmt("of {} {}", job.name, stored::to_number(job.elapsed).value_or(0));
  };
  if (record.evidence.raw_id == job.id) record.evidence.raw_id.clear();
  const JobKey key =
      job.id.empty() ? compute_job_key(make_synthetic_id()) : compute_job_key(job.id);
  sanitize_record(record);
  return key;
}

JobRow make_row(JobRecord&& record) {
  const JobKey key = normalize_record(record);
  JobRow row{std::move(record), key};
  row.is_reported = true;
  return row;
}

void merge_row(std::vector<JobRow>& rows, JobRow&& incoming, OwnerPolicy owners) {
  const auto is_match = [&](const JobRow& row) {
    const bool needs_owner =
        owners == OwnerPolicy::must_match && (row.is_from_note || incoming.is_from_note);
    return row.is_reported && is_same_attempt(row.job, incoming.job) &&
           (!needs_owner || row.job.user == incoming.job.user);
  };
  const auto match = std::ranges::find_last_if(rows, is_match).begin();
  if (match == rows.end()) {
    rows.push_back(std::move(incoming));
  } else {
    *match = merge_rows(std::move(*match), std::move(incoming));
  }
}

std::vector<std::vector<Measurement>> complete_rows(std::vector<JobRow>& rows,
                                                    std::vector<Measurement> measurements,
                                                    OwnerPolicy owners, Instant current_time) {
  if (measurements.empty()) {
    for (JobRow& row : rows) complete_row(row, {}, owners, current_time);
    return {};
  }
  const JobKey key = compute_job_key(make_launch_attempt(measurements.front()).id);
  std::erase_if(rows, [](const JobRow& row) { return !row.is_reported; });
  std::ranges::stable_sort(rows, {}, [](const JobRow& row) { return row.job.start; });
  const std::vector attempts(
      std::from_range, rows | std::views::transform([](const JobRow& row) { return &row.job; }));
  auto groups = group_by_attempt(attempts, std::move(measurements), owners);
  rows.resize(groups.size(), JobRow{{}, key});
  for (auto [row, group] : std::views::zip(rows, groups)) {
    for_each_measured_field([](FieldInfo, auto& field) { field.reset(); }, row.job);
    complete_row(row, group, owners, current_time);
  }
  return groups;
}

}  // namespace jobfit
