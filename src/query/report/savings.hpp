#pragma once

// The queries behind the changes of a report: what each kind of job reserved in a period, and what
// it has recently needed.

#include <map>

#include "query/engine.hpp"
#include "query/report/report.hpp"
#include "store/history/key.hpp"

namespace jobfit {

// Older jobs are ignored, because recommendations are for current workloads.
inline constexpr std::chrono::days kSavingsWindow(90);

inline constexpr int kMinSavingRunCount = 3;

// The start of kSavingsWindow for `span` from query_time_span. Absent if it covers all of `span`.
std::optional<Timestamp> get_savings_window_start(const Scope& span);

// The runs of one user that have the same name pattern, scheduler, cores and nodes.
struct JobKind {
  std::string user;
  std::int64_t name_pattern = 0;
  std::optional<Scheduler> scheduler;
  std::optional<int> cores;
  int nodes = 0;

  auto operator<=>(const JobKind&) const = default;
};

// The runs of a kind within a scope. Hours are those in its period.
struct SavingCandidate {
  JobKind kind;
  std::string label;
  std::optional<Timestamp> last_time;
  // These three fields cover only the runs with a known peak or a memory kill.
  std::int64_t job_count = 0;
  double reserved_gib_hours = 0;
  Seconds elapsed{};
  std::int64_t run_count = 0;
  double core_hours = 0;
  std::optional<double> issue_core_hours;  // Of the runs that have a ResourceIssue.
  DemandEstimate demand;                   // Only required, completed_allocation and killed_at.
};

Result<std::vector<SavingCandidate>> find_saving_candidates(Engine& engine, const Scope& scope);

// The runs of a kind in the kSavingsWindow up to the latest run of its user and name pattern. No
// scope applies, so that a kind gets one recommendation in every period and for every viewer.
struct KindHistory {
  JobKey latest_key = 0;
  std::optional<Timestamp> last_time;
  std::int64_t job_count = 0;  // Runs with a known peak or a memory kill.
  std::int64_t run_count = 0;
  Bytes max_peak;
  DemandEstimate demand;
};
using KindHistories = std::map<JobKind, KindHistory>;

// The result has at least the kinds of `candidates`, and the others of their users and name
// patterns. Without `candidates` it has all. A pattern with too few runs is omitted.
Result<KindHistories> query_kind_histories(Engine& engine,
                                           std::span<const SavingCandidate* const> candidates = {});

}  // namespace jobfit
