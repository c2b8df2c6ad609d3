#include "store/history/derived_fields.hpp"

#include "analysis/usage/resource_usage.hpp"
#include "analysis/usage/waste.hpp"
#include "analysis/verdict/miscount.hpp"
#include "base/text.hpp"
#include "model/name_pattern.hpp"
#include "model/usage.hpp"

namespace jobfit {
namespace {

// Whether the reported peak is far above the measured one, for a reason that the measurement shows.
bool is_reported_peak_inflated(const JobAttempt& job, const Measurement& total) {
  const Bytes peak = total.peak.value;
  return job.reported_kind != PeakKind::address_space &&
         job.reported_peak >= peak + std::max(peak / 2, kMiB * 64) &&
         (total.coverage == Coverage::complete || explains_reported_peak(total, job));
}

std::int64_t compute_report_flags(const JobRecord& record, const DerivedFields& derived) {
  using namespace report_flag;
  const JobAttempt& job = record.job;
  const auto flag_if = [](bool condition, std::int64_t flag) { return condition ? flag : 0; };
  const auto waste = compute_waste(record, derived.verdict);
  return flag_if(waste && waste->unused > 0, kWasted) |
         flag_if(compute_memory_efficiency(job) > 1 && !is_peak_address_space(job), kOverran) |
         flag_if(!derived.known_peak, kUnknownPeak) | flag_if(derived.killed_for_memory, kKilled) |
         flag_if(derived.miscounted, kMiscounted) |
         flag_if(compute_cpu_efficiency(job).has_value(), kHasCpuTime);
}

void set_resource_usage(const ResourceUsage& usage, DerivedFields& derived) {
  using namespace report_flag;
  derived.report_flags |= usage.issues.bits << kIssueShift | (usage.is_completed ? kCompleted : 0) |
                          (usage.is_core_sample ? kCoreSample : 0);
  derived.peak_cores = usage.peak_cores;
}

void set_most_severe_action(std::span<const Measurement> measurements, DerivedFields& derived) {
  for (std::string* text : {&derived.guard_action, &derived.guard_host, &derived.guard_evidence})
    text->clear();
  std::optional<std::pair<bool, GuardStep>> max_severity;
  for (const Measurement& measurement : measurements) {
    for (const GuardAction& action : measurement.actions) {
      if (max_severity >= std::pair(action.enforced, action.step)) continue;
      max_severity = {action.enforced, action.step};
      derived.guard_action = action.cause == GuardCause::kernel ? "killed by the kernel"
                                                                : trim(describe_action(action, ""));
      derived.guard_host = measurement.host;
      derived.guard_evidence = action.evidence;
    }
  }
}

}  // namespace

DemandEstimate DerivedFields::get_demand(const JobAttempt& job) const {
  DemandEstimate demand = stored_demand;
  if (!demand.required) demand.required = known_peak;
  if (demand.required == Bytes()) demand.required.reset();
  demand.resources =
      make_resource_demand(job, {.issues = {report_flags >> report_flag::kIssueShift},
                                 .is_completed = (report_flags & report_flag::kCompleted) != 0,
                                 .is_core_sample = (report_flags & report_flag::kCoreSample) != 0,
                                 .peak_cores = peak_cores});
  return demand;
}

void derive_fields(const JobRecord& record, const AggregatedMeasurement* measured,
                   std::span<const Measurement> measurements, DerivedFields& derived) {
  const JobAttempt& job = record.job;
  const TerminationContext context = make_termination_context(record, measured);
  const Classification classification = classify_termination(context);
  const auto peak = select_peak(job);
  derived.version = kDerivedVersion;
  derived.verdict = classification.verdict;
  derived.killed_for_memory = was_killed_for_memory(record, derived.verdict);
  derived.miscounted = derived.killed_for_memory
                           ? derived.verdict == Verdict::miscounted
                           : measured != nullptr && is_reported_peak_inflated(job, measured->total);
  derived.depends_on_related_runs = depends_on_related_runs(context, classification);
  derived.peak_source = peak ? peak->source : UsageSource();
  derived.peak_bound = peak ? peak->bound : Bound();
  derived.known_peak.reset();
  if (peak && peak->bound != Bound::lower) derived.known_peak = peak->value;
  derived.report_flags = compute_report_flags(record, derived);
  set_resource_usage(assess_resources(context, derived.verdict), derived);
  derived.name_pattern = hash_name_pattern(job.name);

  derived.stored_demand = estimate_demand(context, derived.verdict);
  std::optional<Bytes>& required = derived.stored_demand.required;
  required =
      required == derived.known_peak ? std::nullopt : std::optional(required.value_or(Bytes()));
  set_most_severe_action(measurements, derived);
}

}  // namespace jobfit
