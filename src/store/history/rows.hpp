#pragma once

// The rows of the store's two tables. for_each_column calls visit(FieldInfo, the field of each
// row...) for writing, reading and comparing. Times are stored as seconds since 1970, and durations
// as milliseconds. A column may be added, but only a derived one may change.

#include "model/job_fields.hpp"
#include "store/history/derived_fields.hpp"
#include "store/history/key.hpp"

namespace jobfit {

// The origin.format of a stored job that a scheduler or a trace reported.
inline constexpr std::string_view kStoreFormat = "store";

// One attempt of one job. Its origin is not stored.
struct JobRow : JobRecord {
  static constexpr std::string_view kTable = "jobs";

  JobKey key = 0;
  std::optional<Timestamp> last_seen;
  bool is_reported = false;     // Otherwise only measurements describe it.
  bool is_from_note = false;    // Only a hook's note reports it, and its user can forge that.
  bool has_noted_peak = false;  // A note supplied the peak that the scheduler's record lacks.
  DerivedFields derived;

  static void for_each_column(auto&& visit, auto&... row) {
    using enum Cardinality;
    visit(FieldInfo{"job_key", high}, row.key...);
    visit(FieldInfo{"last_seen", high}, row.last_seen...);
    visit(FieldInfo{"reported", low}, row.is_reported...);
    visit(FieldInfo{"noted", low}, row.is_from_note...);
    visit(FieldInfo{"noted_peak", low}, row.has_noted_peak...);
    for_each_job_field(visit, row.job...);
    for_each_evidence_field(visit, row.evidence...);
    for_each_derived_field(visit, row.derived...);
  }
};

// One complete record of `jobfit run`, with the few values that SQL can query as columns.
struct MeasurementRow {
  static constexpr std::string_view kTable = "measurements";

  JobKey key = 0;
  std::optional<Timestamp> last_seen;
  std::string id;
  std::string job_id;
  std::string user;
  std::string name;
  std::string host;
  std::optional<Timestamp> start;
  std::optional<Seconds> elapsed;
  std::optional<Bytes> host_request;
  std::optional<Bytes> peak;
  std::optional<Coverage> coverage;
  std::optional<int> exit_code;
  bool is_verified = false;  // See is_verified_measurement.
  std::string record;

  static void for_each_column(auto&& visit, auto&... row) {
    using enum Cardinality;
    visit(FieldInfo{"job_key", high}, row.key...);
    visit(FieldInfo{"last_seen", high}, row.last_seen...);
    visit(FieldInfo{"measurement_id", high}, row.id...);
    visit(FieldInfo{"job_id", high}, row.job_id...);
    visit(FieldInfo{"user_name", low}, row.user...);
    visit(FieldInfo{"name", low}, row.name...);
    visit(FieldInfo{"host", low}, row.host...);
    visit(FieldInfo{"start_time", high}, row.start...);
    visit(FieldInfo{"elapsed_ms", high}, row.elapsed...);
    visit(FieldInfo{"host_requested_bytes", low}, row.host_request...);
    visit(FieldInfo{"peak_bytes", high}, row.peak...);
    visit(FieldInfo{"coverage", low}, row.coverage...);
    visit(FieldInfo{"exit_code", low}, row.exit_code...);
    visit(FieldInfo{"verified", low}, row.is_verified...);
    visit(FieldInfo{"record", high}, row.record...);
  }
};

inline const std::string& get_user(const JobRow& row) { return row.job.user; }
inline const std::string& get_user(const MeasurementRow& row) { return row.user; }

}  // namespace jobfit
