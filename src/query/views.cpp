#include "query/views.hpp"

#include <array>

#include "base/format.hpp"
#include "base/text.hpp"
#include "query/advice_view.hpp"
#include "store/history/derived_fields.hpp"

namespace jobfit {
namespace {

// The columns of `jobs --json` and those that only a store has. Bit 0 of `standing` is kWasted, and
// adding 0e0 turns -0 into 0.
constexpr std::string_view kJobsSql = R"(
SELECT job_id, name, user_name AS "user", state, requested_bytes, peak_bytes,
  CASE WHEN peak_bytes IS NOT NULL THEN coalesce(peak_source, 'reported') END AS peak_source,
  round(peak_bytes * 1e0 / nullif(reserved_bytes, 0), 4) AS memory_efficiency,
  elapsed_ms / 1e3 AS elapsed_seconds, reserved_cores AS cores, nodes, cpu_ms / 1e3 AS cpu_seconds,
  round(cpu_ms / nullif(elapsed_ms * 1e0 * reserved_cores, 0), 4) AS cpu_efficiency,
  limit_bytes, reported_peak_bytes,
  CASE WHEN reported_peak_bytes IS NOT NULL THEN coalesce(reported_kind, 'resident') END
    AS reported_kind,
  coverage, exit_code, time_limit_ms / 1e3 AS time_limit_seconds,
  CAST(from_unixtime(submit_time, 'UTC') AS TIMESTAMP) AS submit_time,
  CAST(from_unixtime(start_time, 'UTC') AS TIMESTAMP) AS start_time,
  CAST(from_unixtime(end_time, 'UTC') AS TIMESTAMP) AS end_time,
  scheduler, cluster, queue, account, group_name AS "group", hosts,
  CAST(NULL AS VARCHAR) AS file, CAST(NULL AS BIGINT) AS line,
  original_requested_bytes, input_bytes, reason,
  elapsed_ms / 3.6e6 * reserved_bytes / 1073741824 AS reserved_gib_hours,
  elapsed_ms / 3.6e6 * need_bytes / 1073741824 AS used_gib_hours,
  elapsed_ms / 3.6e6 * (reserved_bytes - need_bytes) * (standing % 2) / 1073741824 + 0e0
    AS wasted_gib_hours,
  killed_for_memory IS NOT NULL AS killed_for_memory, miscounted IS NOT NULL AS miscounted,
  guard_action, guard_host, guard_evidence,
  reserved_bytes AS allocated_bytes, requested_cores,
  CASE WHEN peak_bytes IS NOT NULL THEN coalesce(peak_bound, 'none') END AS peak_bound,
  coalesce(verdict, 'completed') AS verdict,
  CASE WHEN peak_bytes IS NOT NULL THEN coalesce(peak_author, 'scheduler') END AS peak_author,
  coalesce(gpus, requested_gpus) AS gpus,
  CASE WHEN measured_gpu_peak_bytes > coalesce(reported_gpu_peak_bytes, -1)
    THEN measured_gpu_peak_bytes ELSE reported_gpu_peak_bytes END AS gpu_peak_bytes,
  coalesce(measured_gpu_permille, reported_gpu_permille) / 1e3 AS gpu_utilization,
  coalesce(measured_unused_gpus, reported_unused_gpus) AS unused_gpus,
  elapsed_ms / 3.6e9 * idle_milligpus AS wasted_gpu_hours,
  {} AS resource_issues
FROM (SELECT *, {} AS peak_bytes, {} AS reserved_bytes, {} AS reserved_cores FROM stored_jobs) AS jobs)";

constexpr std::string_view kMeasurementsSql = R"(
SELECT measurement_id, job_id, user_name AS "user", name, host,
  CAST(from_unixtime(start_time, 'UTC') AS TIMESTAMP) AS start_time,
  elapsed_ms / 1e3 AS elapsed_seconds, host_requested_bytes, peak_bytes, coverage, exit_code, record
FROM stored_measurements)";

std::string make_issue_codes_sql() {
  std::vector<std::string> codes;
  for (size_t index = 0; index < kResourceIssueCount; ++index) {
    const auto issue = static_cast<ResourceIssue>(index);
    codes.push_back(fmt("CASE WHEN {} THEN '{}' END",
                        make_flag_condition(report_flag::get_issue_flag(issue)),
                        get_enum_name(issue)));
  }
  return fmt("nullif(concat_ws(' ', {}), '')", join(codes, ", "));
}

}  // namespace

// DuckDB and Trino have no bitwise operator in common.
std::string make_flag_condition(std::int64_t flag) {
  return fmt("standing % {} >= {}", flag * 2, flag);
}

std::span<const View> get_views() {
  static const std::array kViews{View{"jobs", fmt(kJobsSql, make_issue_codes_sql(), kPeakBytesSql,
                                                  kReservedBytesSql, kReservedCoresSql)},
                                 View{"measurements", std::string(kMeasurementsSql)},
                                 View{"advice", make_advice_view_sql()}};
  return kViews;
}

}  // namespace jobfit
