#include "render/explanation_text.hpp"

#include "analysis/sizing/resource_sizing.hpp"
#include "base/text.hpp"
#include "model/usage.hpp"
#include "render/measurement_text.hpp"
#include "schedulers/traits.hpp"

namespace jobfit {
namespace {

std::string describe_reported_peak(const JobRecord& record, const Explanation& explanation) {
  const PeakKind kind = record.job.reported_kind;
  if (kind == PeakKind::address_space) return "address space, including memory that it never used";
  if (kind == PeakKind::largest_task) return "its largest task only";
  if (kind == PeakKind::largest_process) return "its largest process only";
  if (kind == PeakKind::largest_step) return "only some of its steps or tasks";
  if (explanation.verdict == Verdict::out_of_memory)
    return explanation.is_from_output ? "before it failed" : "before it was killed";
  const auto process_count = record.evidence.process_count;
  return process_count > 1 ? format_count(*process_count, "process", "processes") : "";
}

std::string format_reported_label(const TerminationContext& context) {
  if (!context.job().scheduler) return "Reported";
  const std::string_view abbreviation = get_traits(context.job().scheduler).abbreviation;
  return (abbreviation.empty() ? context.get_source_name() : std::string(abbreviation)) +
         " reported";
}

std::string describe_request_change(const JobAttempt& job) {
  const auto& memory = job.memory;
  if (!memory.original_request || memory.original_request == memory.request) return "";
  return fmt("{} by jobfit from your {}",
             memory.request < memory.original_request ? "lowered" : "raised",
             *memory.original_request);
}

std::string describe_absent_advice(const JobAttempt& job, const Explanation& explanation) {
  if (explanation.verdict == Verdict::running) return "There is no advice until it has ended.";
  const auto peak = select_peak(job);
  if (explanation.verdict != Verdict::completed)
    return "Nothing suggests that its memory request was the cause.";
  return peak && peak->bound == Bound::none && !is_peak_address_space(job)
             ? "Its memory request needs no change."
             : "Its record does not show how much memory it needed. To measure that, run it as "
               "`jobfit run -- COMMAND`.";
}

}  // namespace

std::vector<MemoryMetric> list_memory_metrics(const LoadedAttempt& attempt,
                                              const Explanation& explanation) {
  using enum MemoryMetricKind;
  const auto& memory = attempt.job.memory;
  const TerminationContext context = make_termination_context(attempt);
  std::vector<MemoryMetric> metrics;
  if (const auto peak = context.get_reported_peak()) {
    metrics.push_back({reported, format_reported_label(context), *peak,
                       describe_reported_peak(attempt, explanation)});
  }
  if (attempt.measured) {
    const Measurement& total = attempt.measured->total;
    metrics.push_back({measured, "Measured peak", total.peak.value, format_peak_note(total)});
  }
  if (memory.request)
    metrics.push_back({request, "Request", *memory.request, describe_request_change(attempt.job)});
  const auto reserved = memory.get_reserved();
  if (reserved != memory.request) metrics.push_back({allocation, "Allocation", *reserved});
  if (const auto kill_limit = context.get_limit(); kill_limit && kill_limit != reserved)
    metrics.push_back({limit, "Limit", *kill_limit});
  return metrics;
}

std::string describe_request_size(const MemoryRequest& memory_request) {
  const Bytes total = memory_request.request;
  if (memory_request.nodes <= 1) return to_string(total);
  return fmt("{} on each of {} nodes ({} in total)", total / memory_request.nodes,
             memory_request.nodes, total);
}

std::vector<std::string> describe_recommendation(const std::optional<Recommendation>& memory,
                                                 const ResourceChanges& changes) {
  std::vector<std::string> paragraphs;
  if (memory) {
    paragraphs.emplace_back(
        trim(fmt("Ask for {}. {} {}", describe_request_size(memory->memory_request), memory->reason,
                 memory->fit_description)));
  }
  if (!changes.reasons.empty()) paragraphs.push_back(describe_changes(changes));
  return paragraphs;
}

std::vector<std::string> list_advice_paragraphs(const JobAttempt& job,
                                                const Explanation& explanation) {
  std::vector<std::string> paragraphs = explanation.next_steps;
  paragraphs.append_range(describe_recommendation(explanation.recommendation, explanation.changes));
  if (!paragraphs.empty()) return paragraphs;
  for (const Finding& finding : explanation.findings) {
    if (!finding.fix.empty()) paragraphs.push_back(fmt("{} {}", finding.message, finding.fix));
  }
  if (paragraphs.empty()) paragraphs.push_back(describe_absent_advice(job, explanation));
  return paragraphs;
}

PeakQualifier qualify_peak(const JobAttempt& job, Verdict verdict) {
  const auto peak = select_peak(job);
  if (!peak) return {};
  const bool is_reported = peak->source == UsageSource::reported;
  if (is_peak_address_space(job)) return {Bound::upper, "address space"};
  if (is_reported && job.reported_kind == PeakKind::largest_task)
    return {Bound::lower, "largest task"};
  if (is_reported && job.reported_kind == PeakKind::largest_process)
    return {Bound::lower, "largest process"};
  if (is_reported && job.reported_kind == PeakKind::largest_step)
    return {Bound::lower, "some steps"};
  if (is_reported && verdict == Verdict::miscounted) return {Bound::upper, "overcounted"};
  if (is_limit_kill(verdict) || verdict == Verdict::host_out_of_memory)
    return {Bound::lower, "when killed"};
  if (peak->bound == Bound::lower)
    return {Bound::lower, job.state == State::running ? "so far" : "partly measured"};
  if (peak->bound == Bound::upper) return {Bound::upper, "with file cache"};
  return {};
}

}  // namespace jobfit
