#include "store/history/measurement_rows.hpp"

#include <ranges>

#include "model/attempt_matching.hpp"
#include "model/measurement_aggregation.hpp"
#include "store/history/authorship.hpp"
#include "store/history/column_conversion.hpp"
#include "store/spool/record.hpp"

namespace jobfit {

MeasurementRow make_row(Measurement measurement) {
  Timeline& timeline = measurement.timeline;
  if (timeline.points().size() > Timeline::kDefaultCapacity) {
    timeline = timeline.downsample(Timeline::kDefaultCapacity);
  }
  const std::string job_id = make_launch_attempt(measurement).id;
  return {.key = compute_job_key(job_id),
          .last_seen = ceil<std::chrono::seconds>(measurement.end()),
          .id = measurement.id,
          .job_id = job_id,
          .user = measurement.user,
          .name = measurement.name,
          .host = measurement.host,
          .start = floor<std::chrono::seconds>(measurement.start),
          .elapsed = measurement.elapsed,
          .host_request = measurement.job.and_then(&JobContext::host_request),
          .peak = measurement.peak.value,
          .coverage = measurement.coverage,
          .exit_code = measurement.exit_code,
          .is_verified = is_verified_measurement(measurement),
          .record = encode_record(measurement)};
}

void merge_row(std::vector<MeasurementRow>& rows, MeasurementRow&& incoming) {
  const auto match = std::ranges::find_if(rows, [&](const MeasurementRow& row) {
    return row.id == incoming.id && row.user == incoming.user;
  });
  const auto get_progress = [](const MeasurementRow& row) {
    return std::tuple(row.is_verified, row.exit_code.has_value(), stored::to_number(row.elapsed));
  };
  if (match == rows.end()) {
    rows.push_back(std::move(incoming));
  } else if (get_progress(incoming) >= get_progress(*match)) {
    *match = std::move(incoming);
  }
}

Result<std::vector<Measurement>> decode_rows(std::span<const MeasurementRow> rows) {
  std::vector<Measurement> records;
  for (const MeasurementRow& row : rows) {
    auto record = decode_record(row.record);
    if (!record)
      return make_error("cannot decode a measurement of job {}: {}", row.job_id,
                        record.error().message);
    records.push_back(std::move(*record));
  }
  return records;
}

}  // namespace jobfit
