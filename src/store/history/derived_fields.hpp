#pragma once

// The results of the analysis of a job, stored in its row so that SQL only groups and adds them.

#include "analysis/usage/demand.hpp"
#include "model/resource_issue.hpp"

namespace jobfit {

// Increment it when a rule behind a derived field changes. The next ingest then derives every row
// and the model again, and until then readers do so in memory.
inline constexpr std::int64_t kDerivedVersion = 4;

// The bits of DerivedFields::report_flags. Reports group by this one column.
namespace report_flag {
inline constexpr std::int64_t kWasted = 1;  // compute_waste gives it unused memory.
inline constexpr std::int64_t kOverran = 2;
inline constexpr std::int64_t kUnknownPeak = 4;
inline constexpr std::int64_t kKilled = 8;
inline constexpr std::int64_t kMiscounted = 16;
inline constexpr std::int64_t kHasCpuTime = 32;  // The CPU efficiency is known.
inline constexpr std::int64_t kCompleted = 64;   // These two are those of ResourceUsage.
inline constexpr std::int64_t kCoreSample = 128;
inline constexpr int kIssueShift = 8;  // ResourceIssues::bits start here, and may take 16 bits.
// Only in DerivedFields::site_flags. The site's totals then use site_flags and site_peak.
inline constexpr std::int64_t kReplaced = 1 << 24;
inline constexpr std::int64_t kUnverified = 1 << 25;  // Only its user's own records know the job.

constexpr std::int64_t get_issue_flag(ResourceIssue issue) {
  return ResourceIssues::get_bit(issue) << kIssueShift;
}
}  // namespace report_flag

// Who wrote a value. `user` is any record that the job's user can write, such as a hook's note.
enum class Author { scheduler, agent, user };
constexpr auto get_enum_names(Author) { return std::array{"scheduler", "agent", "user"}; }

// A default value is stored as null, which costs almost nothing to write or to scan.
struct DerivedFields {
  std::int64_t version = 0;
  Verdict verdict{};
  bool killed_for_memory = false;
  // The verdict is `miscounted`, or the job was not killed and its reported peak is inflated.
  bool miscounted = false;
  bool depends_on_related_runs = false;
  UsageSource peak_source{};
  Bound peak_bound{};
  Author peak_author{};
  std::optional<Bytes> known_peak;  // Absent if the peak is a lower bound.
  std::int64_t report_flags = 0;
  // In a shared store: report_flags and known_peak without the records that the user can write.
  std::int64_t site_flags = 0;
  std::optional<Bytes> site_peak;
  std::optional<double> idle_gpus;  // See compute_idle_gpus.
  std::optional<double> site_idle_gpus;
  std::int64_t name_pattern = 0;
  // `required` is absent where it equals known_peak, and 0 where it is unknown: use get_demand.
  DemandEstimate stored_demand;
  std::optional<double> peak_cores;  // As in ResourceDemand.
  std::string guard_action;          // The most severe on any of its hosts, such as "ended".
  std::string guard_host;
  std::string guard_evidence;

  DemandEstimate get_demand(const JobAttempt& job) const;
};

void for_each_derived_field(auto&& visit, auto&... derived) {
  using enum Cardinality;
  visit(FieldInfo{"derived_version", low}, derived.version...);
  visit(FieldInfo{"verdict", low}, derived.verdict...);
  visit(FieldInfo{"killed_for_memory", low}, derived.killed_for_memory...);
  visit(FieldInfo{"miscounted", low}, derived.miscounted...);
  visit(FieldInfo{"depends_on_related_runs", low}, derived.depends_on_related_runs...);
  visit(FieldInfo{"peak_source", low}, derived.peak_source...);
  visit(FieldInfo{"peak_bound", low}, derived.peak_bound...);
  visit(FieldInfo{"need_bytes", high}, derived.known_peak...);
  visit(FieldInfo{"standing", low}, derived.report_flags...);
  visit(FieldInfo{"peak_author", low}, derived.peak_author...);
  visit(FieldInfo{"site_standing", low}, derived.site_flags...);
  visit(FieldInfo{"site_need_bytes", high}, derived.site_peak...);
  visit(FieldInfo{"idle_milligpus", low}, derived.idle_gpus...);
  visit(FieldInfo{"site_idle_milligpus", low}, derived.site_idle_gpus...);
  visit(FieldInfo{"name_pattern", low}, derived.name_pattern...);
  for_each_demand_field(visit, derived.stored_demand...);
  visit(FieldInfo{"peak_millicores", low}, derived.peak_cores...);
  visit(FieldInfo{"guard_action", low}, derived.guard_action...);
  visit(FieldInfo{"guard_host", low}, derived.guard_host...);
  visit(FieldInfo{"guard_evidence", high}, derived.guard_evidence...);
}

// `measured` aggregates `measurements`, and is null if there are none.
void derive_fields(const JobRecord& record, const AggregatedMeasurement* measured,
                   std::span<const Measurement> measurements, DerivedFields& derived);

}  // namespace jobfit
