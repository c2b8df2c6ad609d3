#pragma once

// Aggregates history. docs/report.md defines each metric.

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "analysis/sizing/recommendation.hpp"
#include "analysis/sizing/resource_changes.hpp"
#include "base/config.hpp"
#include "query/engine.hpp"
#include "query/report/periods.hpp"
#include "query/report/scope.hpp"

namespace jobfit {

enum class Grouping { user, group, account, queue, cluster, name, host, org };
constexpr auto get_enum_names(Grouping) {
  return std::array{"user", "group", "account", "queue", "cluster", "name", "host", "org"};
}

class DailyTotalsCache;

struct ReportSpec {
  Scope scope;
  Grouping by = Grouping::user;
  Organisation organisation;  // For Grouping::org.
  std::optional<Step> step;   // A row for each key and each such period.
  bool compare = false;       // With the previous period; needs `step` or `scope.since`.
  size_t trend_points = 0;    // Without `step`: the maximum number of parts in a trend.
  size_t max_savings = 0;     // The `max_count` of find_savings_by_user.
  bool with_rows = true;
};

// The jobs that have one ResourceIssue.
struct IssueTotals {
  std::int64_t job_count = 0;
  double core_hours = 0;  // Allocated.
};

struct UsageTotals {
  std::int64_t job_count = 0;
  std::int64_t judged_count = 0;  // Jobs with a known allocation, run time and peak.
  std::int64_t unknown_peak_count = 0;
  std::int64_t memory_kill_count = 0;
  std::int64_t overrun_count = 0;
  std::int64_t miscount_count = 0;
  std::int64_t unverified_count = 0;  // Jobs that are in no other total: see report_flag.
  double run_hours = 0;
  double reserved_gib_hours = 0;
  double unknown_peak_gib_hours = 0;  // Included in reserved_gib_hours.
  double used_gib_hours = 0;
  double wasted_gib_hours = 0;
  double core_hours = 0;
  double timed_core_hours = 0;  // Of jobs whose CPU time is known.
  double cpu_hours = 0;
  double gpu_hours = 0;
  double timed_gpu_hours = 0;  // Of jobs whose GPU usage is known.
  double wasted_gpu_hours = 0;
  double lost_hours = 0;  // The run time of jobs that were killed for memory.
  std::array<IssueTotals, kResourceIssueCount> issues{};

  const IssueTotals& get_issue(ResourceIssue issue) const {
    return issues[std::to_underlying(issue)];
  }

  // Adds the counts of `other` in full, and its hours multiplied by `share`.
  void add(const UsageTotals& other, double share = 1);
  void add_hours(const UsageTotals& other, double share);

  // True if no job ran or ended.
  bool is_empty() const { return job_count == 0 && run_hours == 0; }

  // Each is absent if there are jobs, and none has the values that the sum needs.
  std::optional<double> get_known_reserved() const;
  std::optional<double> get_known_used() const;
  std::optional<double> get_known_waste() const;
  std::optional<double> get_known_core_hours() const;

  // The part of reserved_gib_hours on which the waste rests.
  std::optional<double> compute_judged_fraction() const;
  // Whether the waste rests on every job.
  bool is_fully_judged() const;

  std::optional<double> memory_efficiency() const;
  std::optional<double> core_efficiency() const;
  std::optional<double> compute_idle_core_hours() const;
  std::optional<double> gpu_efficiency() const;
};

struct ReportRow {
  std::string key;                 // Empty for jobs whose records lack the value.
  std::optional<Timestamp> start;  // Of the row's period, with `step`.
  UsageTotals usage;
  std::shared_ptr<UsageTotals> previous;  // With `compare`. A pointer halves the size of a row.
  std::vector<double> trend;              // Wasted GiB-hours.
};

// A request that is enough for all runs of a group of jobs, and reserves less than they did.
struct Saving {
  std::string user;
  std::string name;  // With "*" where the jobs' names differ in their numbers.
  std::optional<Scheduler> scheduler;
  std::int64_t job_count = 0;  // In the period, as are `request` and the freed hours.
  Bytes request;               // The mean, weighted by run time.
  Bytes peak;                  // The maximum in the history that memory_request fits.
  MemoryRequest memory_request;
  double freed_gib_hours = 0;
  // If false, only other resources change, and `request` and `peak` are 0 where they are unknown.
  bool has_memory_change = true;
  std::optional<int> cores;  // The current values.
  std::optional<Seconds> time_limit;
  ResourceChanges changes;
  double freed_core_hours = 0;
  std::string caveat;  // A sentence: which runs memory_request does not fit, or why there is none.
  // From find_savings_by_user, for a memory change: the totals of all of the user's.
  std::int64_t user_change_count = 0;
  double user_freed_gib_hours = 0;
};

struct Report {
  std::optional<Timestamp> since;  // As requested, or else the span of the stored jobs.
  std::optional<Timestamp> until;
  ReportRow total;
  std::vector<ReportRow> rows;  // By period, then by descending waste, with parent units first.
  std::optional<Period> previous_period;   // With `compare`, and without `step`.
  std::optional<Timestamp> records_since;  // With `previous_period`: the store's first job.
  std::vector<Saving> savings;             // From find_savings_by_user.
  std::optional<Timestamp> savings_since;  // Set if they cover only the end of the period.
};

// Computes all of a report except `savings`. `spec.compare` needs `step` or `scope.since`.
Result<Report> query_report(Engine& engine, const DailyTotalsCache& cache, ReportSpec spec);

// Orders rows by descending waste, then by descending reserved and used memory.
std::array<float, 3> make_waste_rank(const UsageTotals& usage);

struct Prices {
  std::optional<double> gib_hour;
  std::optional<double> core_hour;
  std::optional<double> gpu_hour;

  static Prices load(const Config& config);
  std::optional<double> compute_cost(const UsageTotals& usage) const;
  std::optional<double> compute_wasted_cost(const UsageTotals& usage) const;
};

}  // namespace jobfit
