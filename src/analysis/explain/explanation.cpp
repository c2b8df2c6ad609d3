#include "analysis/explain/explanation.hpp"

#include "analysis/explain/error_advice.hpp"
#include "analysis/explain/findings.hpp"
#include "analysis/explain/gpu_findings.hpp"
#include "analysis/explain/record_findings.hpp"
#include "analysis/explain/resource_findings.hpp"
#include "analysis/usage/demand.hpp"
#include "analysis/usage/error_demand.hpp"
#include "analysis/verdict/program_error.hpp"
#include "schedulers/hook_protocol.hpp"

namespace jobfit {
namespace {

bool is_numa_kill(const TerminationContext& context) {
  return context.oom_kill != nullptr && is_numa_scope(context.oom_kill->scope);
}

// The job was within its owner's request, on a host that jobfit had let the scheduler overfill.
bool is_reservation_mistake(const TerminationContext& context, Verdict verdict) {
  return verdict == Verdict::host_out_of_memory && !is_numa_kill(context) &&
         context.job().memory.is_limit_kept();
}

// Counts UTF-8 characters, and keeps both ends: the names of workflow steps differ in their suffix.
std::string abbreviate_name(const std::string& name) {
  constexpr size_t kPrefixLength = 12;
  constexpr size_t kSuffixLength = 35;
  std::vector<size_t> character_offsets;
  for (size_t offset = 0; offset < name.size(); ++offset) {
    if ((static_cast<unsigned char>(name[offset]) & 0xC0) != 0x80)
      character_offsets.push_back(offset);
  }
  if (character_offsets.size() <= kPrefixLength + 1 + kSuffixLength) return name;
  return name.substr(0, character_offsets[kPrefixLength]) + "…" +
         name.substr(character_offsets[character_offsets.size() - kSuffixLength]);
}

std::string format_headline(const TerminationContext& context,
                            const Classification& classification) {
  const JobAttempt& job = context.job();
  const std::string name = abbreviate_name(job.name);
  const std::string subject = job.id.empty()
                                  ? (name.empty() ? "The job" : name)
                                  : fmt("Job {}{}", job.id, name.empty() ? "" : fmt(" ({})", name));
  const std::string_view qualifier =
      classification.confidence == Confidence::sure ? "" : "probably ";
  switch (classification.verdict) {
    case Verdict::completed:
      return subject + " completed.";
    case Verdict::running:
      return subject +
             (job.state == State::pending ? " has not started yet." : " is still running.");
    case Verdict::out_of_memory:
      if (classification.confidence == Confidence::unsure)
        return subject + " was killed at its memory limit, but may not have needed that much.";
      return fmt("{} {}ran out of memory.", subject, qualifier);
    case Verdict::miscounted:
      return fmt("{} was {}killed for memory that it did not need.", subject, qualifier);
    case Verdict::host_out_of_memory:
      if (is_reservation_mistake(context, classification.verdict))
        return fmt("{} was {}ended because jobfit had reserved too little for it.", subject,
                   qualifier);
      return fmt("{} was {}killed because its {} ran out of memory.", subject, qualifier,
                 is_numa_kill(context) ? "NUMA nodes" : "host");
    case Verdict::program_memory_limit:
      return fmt("{} {}reached a program's own memory limit.", subject, qualifier);
    case Verdict::gpu_out_of_memory:
      return fmt("{} {}ran out of GPU memory.", subject, qualifier);
    case Verdict::shared_memory_full:
      return fmt("{} {}ran out of shared memory (/dev/shm).", subject, qualifier);
    case Verdict::time_limit:
      return fmt("{} {}ran out of time, not memory.", subject, qualifier);
    case Verdict::cancelled:
      return fmt("{} was {}cancelled, not killed for memory.", subject, qualifier);
    case Verdict::failed:
      return subject + (classification.confidence == Confidence::sure
                            ? " failed, but not for memory."
                            : " failed, with no evidence that memory was the cause.");
    case Verdict::unknown:
      break;
  }
  return subject + " ended in a way that its record does not show.";
}

// Whether the directive for this job's form of request also sets its limit on address space.
bool sets_address_space_limit(const JobRecord& record) {
  return get_traits(record.job.scheduler).requests_address_space ||
         record.evidence.request_form.ends_with("vmem");
}

// An action that terminated the job is already part of the classification.
std::vector<std::string> describe_nonfatal_actions(const Measurement& measurement) {
  std::vector<std::string> sentences;
  for (const GuardAction& action : measurement.actions) {
    if (action.is_enforced_termination()) continue;
    sentences.push_back(fmt("At {}, jobfit's guard {}. {}",
                            format_local_time(floor<std::chrono::seconds>(action.time)),
                            describe_action(action, "it"), action.evidence));
  }
  return sentences;
}

std::vector<std::string> suggest_next_steps(const TerminationContext& context,
                                            const Classification& classification) {
  std::vector<std::string> steps;

  if (classification.verdict == Verdict::miscounted) {
    steps.push_back(
        fmt("Ask your administrator to {}.", get_traits(context.job().scheduler).miscount_fix));
  }
  if (classification.verdict == Verdict::host_out_of_memory && is_numa_kill(context)) {
    steps.emplace_back(
        context.oom_kill->scope == OomScope::cpuset
            ? "A larger request will not help. Ask for cores on more NUMA nodes, or ask your "
              "administrator to widen the job's cpuset.mems."
            : "A larger request will not help. Remove or widen its memory binding, such as "
              "--mem-bind or numactl --membind.");
  } else if (is_reservation_mistake(context, classification.verdict)) {
    steps.push_back(
        fmt("That was jobfit's mistake: keep your request of {}. If the job has not been requeued, "
            "submit it again with \"# {}\" in its script.",
            *context.job().memory.original_request, kOptOutMarker));
  } else if (classification.verdict == Verdict::host_out_of_memory) {
    steps.emplace_back(
        context.job().memory.request
            ? "The request is not at fault: submit it again, and tell your administrator."
            : "If its request covered what it used, submit it again, and tell your administrator.");
  }
  if (classification.verdict == Verdict::time_limit) steps.push_back(suggest_timeout_step(context));
  if (classification.verdict == Verdict::failed) steps.push_back(suggest_failure_step(context));
  std::erase(steps, "");
  return steps;
}

// Whether only a measurement can confirm `classification`.
bool needs_measurement(const TerminationContext& context, const Classification& classification) {
  const bool is_memory_kill = is_limit_kill(classification.verdict);
  const bool is_refusal = context.record.evidence.program_error == ProgramError::refused_allocation;
  const bool is_uncertain =
      classification.confidence == Confidence::unsure ||
      (is_memory_kill && classification.confidence != Confidence::sure && !is_refusal);
  return is_uncertain && context.measurement == nullptr;
}

Explanation explain_memory(const TerminationContext& context) {
  Explanation result{classify_termination(context)};
  result.headline = format_headline(context, result);
  if (context.measurement != nullptr)
    result.evidence.append_range(describe_nonfatal_actions(*context.measurement));
  if (result.verdict == Verdict::failed || result.verdict == Verdict::unknown)
    result.evidence.append_range(describe_other_output(context.record.evidence));
  result.next_steps = suggest_next_steps(context, result);
  if (context.measurement != nullptr) {
    const bool is_confirmed =
        result.verdict == Verdict::program_memory_limit && compute_limit_advice(context);
    result.findings.append_range(collect_memory_findings(
        *context.measurement, is_confirmed ? LimitError::confirmed : LimitError::unconfirmed));
  }
  result.findings.append_range(collect_ending_findings(context, result));
  result.findings.append_range(collect_record_findings(context, result));
  result.findings.append_range(collect_gpu_findings(context));

  result.demand = estimate_demand(context, result.verdict);
  if (result.is_from_output) add_error_advice(context, result);
  if (!result.retry_blocker.empty()) {
    result.needs_new_request = result.demand.setting_demand.has_value();
    return result;
  }
  if (!result.demand.has_size()) {
    if (result.verdict != Verdict::out_of_memory || result.is_from_output) return result;
    result.next_steps.insert(
        result.next_steps.begin(),
        "Ask for more memory than it had. Its record does not show how much that was.");
    return result;
  }
  const bool is_completed = result.verdict == Verdict::completed;
  if (auto finding =
          is_completed ? check_over_request(context.job(), result.demand) : std::nullopt) {
    result.findings.push_back(std::move(*finding));
  }
  if (result.is_address_space_kill && !sets_address_space_limit(context.record)) {
    result.next_steps.insert(
        result.next_steps.begin(),
        "Raise or drop its limit on address space (vmem and pvmem, bsub -v or ulimit -v).");
    result.retry_blocker = "a memory request does not raise its limit on address space";
    return result;
  }
  const auto is_about_request = [](const Finding& finding) {
    return finding.code == "over_requested" || finding.code == "under_requested";
  };
  result.needs_new_request = is_limit_kill(result.verdict) || result.demand.killed_at ||
                             (is_completed && !context.job().memory.get_reserved()) ||
                             std::ranges::any_of(result.findings, is_about_request);
  return result;
}

}  // namespace

Explanation explain_termination(const TerminationContext& context) {
  Explanation result = explain_memory(context);
  if (needs_measurement(context, result)) {
    result.next_steps.emplace_back(
        "To be sure of the cause, measure the next run with `jobfit run -- COMMAND`, then repeat "
        "`jobfit why`.");
  }
  result.findings.append_range(collect_resource_findings(context, result.verdict));
  return result;
}

}  // namespace jobfit
