#pragma once

#include <span>
#include <string>
#include <string_view>

namespace jobfit {

// A view over stored_jobs and stored_measurements, whose columns are those of rows.hpp.
struct View {
  std::string_view name;
  std::string query;
};

// Expressions over stored_jobs. The first two are ResourceRecord::get_reserved, and the third is
// the value that select_peak chose.
inline constexpr std::string_view kReservedBytesSql = "coalesce(allocated_bytes, requested_bytes)";
inline constexpr std::string_view kReservedCoresSql = "coalesce(cores, requested_cores)";
inline constexpr std::string_view kPeakBytesSql =
    "CASE WHEN peak_source IS NULL THEN reported_peak_bytes ELSE measured_peak_bytes END";

// docs/sql.md describes them.
// The condition that a stored job has the report_flag `flag`.
std::string make_flag_condition(std::int64_t flag);

std::span<const View> get_views();

}  // namespace jobfit
