#include "store/history/authorship.hpp"

namespace jobfit {

bool is_verified_measurement(const Measurement& measurement) {
  return measurement.by_agent && !measurement.is_user_writable && measurement.has_ended();
}

Author find_peak_author(const JobRow& row, std::span<const Measurement> measurements) {
  if (row.derived.peak_source == UsageSource::measured)
    return std::ranges::all_of(measurements, is_verified_measurement) ? Author::agent
                                                                      : Author::user;
  return row.is_from_note || row.has_noted_peak ? Author::user : Author::scheduler;
}

void derive_site_fields(JobRow& row, std::span<const Measurement> measurements) {
  if (!row.is_from_note && !row.has_noted_peak &&
      std::ranges::all_of(measurements, is_verified_measurement)) {
    return;
  }
  const std::vector verified(std::from_range,
                             measurements | std::views::filter(is_verified_measurement));
  LoadedAttempt attempt;
  if (row.is_reported && !row.is_from_note) {
    attempt = {static_cast<const JobRecord&>(row)};
    for_each_measured_field([](FieldInfo, auto& field) { field.reset(); }, attempt.job);
    if (row.has_noted_peak) attempt.job.reported_peak.reset();
    if (!verified.empty()) attach_measurements(attempt, verified);
  } else if (!verified.empty()) {
    attempt = make_loaded_attempt(aggregate_measurements(verified));
  } else {
    row.derived.site_flags = report_flag::kReplaced | report_flag::kUnverified;
    return;
  }
  DerivedFields derived;
  derive_fields(attempt, attempt.measured.get(), verified, derived);
  row.derived.site_flags = derived.report_flags | report_flag::kReplaced;
  row.derived.site_peak = derived.known_peak;
  row.derived.site_idle_gpus = derived.idle_gpus;
}

}  // namespace jobfit
