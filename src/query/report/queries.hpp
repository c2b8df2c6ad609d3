#pragma once

// The SQL of a report, which is the same for every engine.

#include "query/engine.hpp"
#include "query/report/report.hpp"
#include "store/history/derived_fields.hpp"

namespace jobfit {

// Engine::get_jobs_table, with at least the jobs of `scope`.
std::string get_jobs_sql(const Engine& engine, const Scope& scope);

// get_jobs_sql with `ms`, `reserved_bytes` and `reserved_cores`. `ms` is a double, since products
// with it would overflow as integers.
std::string get_timed_jobs_sql(const Engine& engine, const Scope& scope);

inline constexpr double kMsPerHour = 3.6e6;
inline constexpr double kByteMsPerGibHour = kMsPerHour * (kGiB / kByte);

// make_scope_condition, but also selects the jobs that ran in the period of `scope` and ended after
// it.
std::string make_overlap_condition(const Scope& scope);

// SQL for the part of `ms` that is in the period of `scope`.
std::string make_overlap_ms_sql(const Scope& scope);

// Without `period`, the result covers all time.
Scope replace_period(Scope scope, std::optional<Period> period);

// For Grouping::org: user, account and group.
std::vector<std::string> get_group_columns(Grouping by);

// Totals for jobs that share `keys` and a period. One such group may have several subtotals.
struct Subtotal {
  std::vector<std::string> keys;
  std::optional<Timestamp> start;
  UsageTotals usage;
};

// `edges` must cover the jobs' runs within `scope`. Without any, all of `scope` is one period. A
// job is counted in the period of its end, and its hours in the periods in which it ran.
// `condition` selects rows of stored_jobs.
Result<> for_each_subtotal(Engine& engine, const Scope& scope, std::span<const std::string> columns,
                           std::span<const Timestamp> edges,
                           std::function_ref<void(const Subtotal&)> on_subtotal,
                           std::string_view condition = "TRUE");

// The time from the first start to the last end of the jobs that share `keys`.
struct GroupSpan {
  std::vector<std::string> keys;
  Period period;
  Seconds max_run_time{};
};

// Of the jobs that `scope` and `condition` select. Omits the groups that have no dated job.
Result<std::vector<GroupSpan>> query_group_spans(Engine& engine,
                                                 std::span<const std::string> columns,
                                                 const Scope& scope,
                                                 std::string_view condition = "TRUE");

// Returns `scope` with its period narrowed to `span`, or removed if they do not overlap.
Scope narrow_period(Scope scope, std::optional<Period> span);

// narrow_period, with the span of the jobs that the filters of `scope` select.
Result<Scope> query_time_span(Engine& engine, const Scope& scope);

}  // namespace jobfit
