#include "query/advice_view.hpp"

#include "base/format.hpp"
#include "model/request_tolerance.hpp"
#include "query/views.hpp"

namespace jobfit {
namespace {

constexpr std::string_view kAdviceSql = R"(
SELECT CAST(from_unixtime(last_seen, 'UTC') AS TIMESTAMP) AS advice_time,
  CASE WHEN for_manager IS NULL THEN 'mail' ELSE 'manager_mail' END AS source, recipient,
  user_name AS "user", name, job_id, cluster, resource, previous_value, suggested_value,
  CAST(NULL AS BOOLEAN) AS caused_kill
FROM stored_advice
UNION ALL
SELECT CAST(from_unixtime(coalesce(submit_time, start_time), 'UTC') AS TIMESTAMP), 'applied',
  CAST(NULL AS VARCHAR), user_name, name, job_id, cluster, 'memory', original_requested_bytes,
  requested_bytes, coalesce({}, FALSE)
FROM stored_jobs WHERE {})";

}  // namespace

// The negation of is_same_request. The exponent makes the literal a double in every engine.
std::string make_changed_request_condition() {
  return fmt(
      "(original_requested_bytes > requested_bytes * {0}e0 "
      "OR requested_bytes > original_requested_bytes * {0}e0)",
      kMaxSameRequestRatio);
}

// A kill at a limit that still covers the owner's request is not caused by the change. A kill for
// the host's memory is, since lowered reservations let the scheduler overcommit the host.
std::string make_caused_kill_condition() {
  const std::string owner_limit =
      fmt("original_requested_bytes * greatest(1e0, {} * 1e0 / nullif(requested_bytes, 0))",
          kReservedBytesSql);
  return fmt(
      "(killed_for_memory IS NOT NULL AND requested_bytes < original_requested_bytes "
      "AND (verdict = 'host_out_of_memory' OR "
      "greatest(coalesce(limit_bytes, {0}), coalesce({1}, 0)) * {3}e0 < {2}))",
      kReservedBytesSql, kPeakBytesSql, owner_limit, kMaxSameRequestRatio);
}

// The allocation that the owner's request would have had is unknown, so a saving assumes the least.
std::string make_saved_bytes_sql() {
  return fmt(
      "CASE WHEN requested_bytes < original_requested_bytes "
      "THEN greatest(original_requested_bytes - {}, 0) "
      "ELSE original_requested_bytes - requested_bytes END",
      kReservedBytesSql);
}

std::string make_advice_view_sql() {
  return fmt(kAdviceSql, make_caused_kill_condition(), make_changed_request_condition());
}

}  // namespace jobfit
