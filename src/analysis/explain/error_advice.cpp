#include "analysis/explain/error_advice.hpp"

#include "analysis/output/output_scan.hpp"
#include "analysis/usage/error_demand.hpp"
#include "analysis/usage/idle_time.hpp"
#include "analysis/verdict/program_error.hpp"
#include "base/text.hpp"
#include "model/usage.hpp"
#include "schedulers/traits.hpp"

namespace jobfit {
namespace {

std::string get_fix(const Evidence& evidence) {
  const ErrorSignature* signature = get_error_signature(evidence);
  return signature != nullptr ? std::string(signature->fix) : "";
}

std::string describe_limit_advice(const LimitAdvice& advice, std::optional<Bytes> reserved) {
  const LimitSyntax& syntax = advice.syntax;
  const bool uses_gib = syntax.suffix == "m" && round_down(advice.value, kGiB) == advice.value;
  const std::string setting =
      fmt("{}{}{}", syntax.prefix, advice.value.count() / (uses_gib ? kGiB : syntax.unit).count(),
          uses_gib ? "g" : syntax.suffix);
  if (!reserved) return fmt("Use `{}`, and ask for at least {}.", setting, advice.request);
  if (advice.request > *reserved * 1.01) return fmt("Use `{}`, with a larger request.", setting);
  return fmt(
      "Use `{}`, which fits the current request.{}", setting,
      advice.is_above_last_value
          ? ""
          : " If the setting was already that large, double both the setting and the request.");
}

void add_limit_advice(const TerminationContext& context, Explanation& explanation) {
  explanation.retry_blocker = "a larger request does not raise the program's own limit";
  const auto advice = compute_limit_advice(context);
  explanation.next_steps.push_back(
      advice ? describe_limit_advice(*advice, context.job().memory.get_entitlement())
             : "A larger request alone will not help. When you raise that setting, keep the "
               "request above it.");
}

void add_allocation_advice(const TerminationContext& context, Explanation& explanation) {
  const Evidence& evidence = context.record.evidence;
  auto& steps = explanation.next_steps;
  if (is_allocation_implausible(context)) {
    explanation.retry_blocker = fmt("it asked for {} at once", *evidence.failed_allocation);
    steps.push_back(
        fmt("It asked for {} at once, and hardly any node has that much. Check the dimensions of "
            "the array or matrix that it creates.",
            *evidence.failed_allocation));
  } else if (is_refused_within_request(context)) {
    explanation.retry_blocker = "the allocation that was refused was well within the request";
    steps.push_back(
        fmt("It held {} and asked for {} more, well within its request, so a larger request will "
            "not help. Check `ulimit -v` and `ulimit -d` in the job.",
            select_peak_bytes(context.job()).value_or(Bytes()), *evidence.failed_allocation));
  } else if (!explanation.demand.has_size()) {
    steps.push_back(
        fmt("Ask for more memory than it had{}. If `ulimit -v` is set in the job, raise that too.",
            evidence.failed_allocation
                ? fmt(": it needed {} in addition to what it held", *evidence.failed_allocation)
                : ""));
  }
}

std::optional<Finding> check_ignored_error(const TerminationContext& context,
                                           const Classification& classification) {
  const Evidence& evidence = context.record.evidence;
  const OutputScan* scan = evidence.output_scan.get();
  if (classification.is_from_output && context.job().state == State::completed) {
    return Finding{"ignored_error", "Its script ignored that error, and exited with status 0.", "",
                   "Check its results, and put `set -e` in the script."};
  }
  if (scan == nullptr || is_memory_failure(classification.verdict)) return std::nullopt;
  const bool is_last = scan->memory_error && classification.verdict != Verdict::failed;
  const auto& error = is_last ? scan->memory_error : scan->survived_error;
  if (!error || error->signature->kind == ProgramError::killed_process) return std::nullopt;
  return Finding{
      "ignored_error",
      fmt("Its output has a memory error that did not end the job{}.",
          error->line_number > 0 ? fmt(", at line {} of {}", error->line_number, error->file) : ""),
      quote_error(*error),
      is_last ? std::string(trim(fmt("Check its results. {}", error->signature->fix))) : ""};
}

std::optional<Finding> check_hang(const TerminationContext& context, Verdict verdict) {
  const auto period =
      verdict == Verdict::time_limit ? find_final_idle_period(context) : std::nullopt;
  if (!period) return std::nullopt;
  return Finding{
      "hung", "It used almost no CPU time, so it probably hung or was waiting for something.",
      fmt("It used {} of CPU time in {}{}.", format_duration(period->cpu_time),
          period->is_measured ? "its last " : "", format_duration(period->duration)),
      period->is_measured ? ""
                          : "If its output shows progress until the end, ignore this: the "
                            "scheduler may not have counted the CPU time of the killed processes."};
}

std::optional<Finding> check_low_limit(const TerminationContext& context, Verdict verdict) {
  if (!is_limit_below_request(context, verdict)) return std::nullopt;
  const bool is_recorded = context.job().memory.limit || context.record.evidence.kill_limit;
  return Finding{
      "limit_below_request",
      fmt("It reserved {}, but its limit was {} {}.", *context.job().memory.get_reserved(),
          is_recorded ? "only" : "probably about", *context.get_limit()),
      is_recorded ? "" : "Its record has no limit, so a queue's default may have applied.",
      "Raise the limit, and do not lower the reservation."};
}

}  // namespace

void add_error_advice(const TerminationContext& context, Explanation& explanation) {
  auto& steps = explanation.next_steps;
  if (explanation.verdict == Verdict::gpu_out_of_memory) {
    explanation.retry_blocker = "a memory request does not change the memory of a GPU";
    steps.emplace_back(
        "A larger memory request will not help. Use a smaller batch or model, or ask for a GPU "
        "with more memory.");
  } else if (explanation.verdict == Verdict::shared_memory_full) {
    explanation.retry_blocker = "a memory request does not change the size of /dev/shm";
    steps.emplace_back(
        "A larger memory request will not help. Use fewer workers, or enlarge /dev/shm: a "
        "container's --shm-size sets it, and otherwise your administrator does.");
  } else if (explanation.verdict == Verdict::out_of_memory) {
    add_allocation_advice(context, explanation);
  }
  if (std::string fix = get_fix(context.record.evidence); !fix.empty())
    steps.push_back(std::move(fix));
  if (explanation.verdict == Verdict::program_memory_limit) add_limit_advice(context, explanation);
}

std::string suggest_failure_step(const TerminationContext& context) {
  const Evidence& evidence = context.record.evidence;
  if (is_node_failure(context)) return "Submit it again.";
  if (has_unrelated_error(evidence)) return get_fix(evidence);
  if (evidence.program_error == ProgramError::killed_process && !context.get_limit())
    return "Lack of memory often causes that. To check, add the job's ID to the command: `jobfit "
           "why JOB FILE`.";
  if (evidence.program_error || (evidence.output_scan && evidence.output_scan->other_error))
    return "Look for the cause in its output.";
  return "Its error output was not read, and may show a memory error. To check, add that file to "
         "the command: `jobfit why JOB FILE`.";
}

std::string suggest_timeout_step(const TerminationContext& context) {
  const Evidence& evidence = context.record.evidence;
  if (find_final_idle_period(context))
    return "Find out what it waited for: a longer limit will not help a job that hangs.";
  if (evidence.is_error_fatal)
    return "Fix that memory error first: the other processes may have waited for the one that "
           "died.";
  // From the run time, recommend_resource_changes gives a wall time limit to paste.
  if (context.job().elapsed > Seconds() && evidence.killed_for != LimitKind::cpu_time) return "";
  const auto limit = context.job().wall_time.limit;
  return limit ? fmt("Ask for more time than {}.", format_duration(*limit)) : "Ask for more time.";
}

std::vector<Finding> collect_ending_findings(const TerminationContext& context,
                                             const Classification& classification) {
  std::vector<Finding> findings;
  findings.append_range(check_ignored_error(context, classification));
  findings.append_range(check_hang(context, classification.verdict));
  findings.append_range(check_low_limit(context, classification.verdict));
  return findings;
}

bool is_limit_below_request(const TerminationContext& context, Verdict verdict) {
  const JobAttempt& job = context.job();
  const auto reserved = job.memory.get_reserved();
  const bool is_wrapper_limit =
      context.measurement != nullptr && context.measurement->exceeded_wrapper_limit;
  return verdict == Verdict::out_of_memory && !is_wrapper_limit && reserved &&
         get_traits(job.scheduler).has_separate_limit && context.get_limit() < *reserved * 0.9;
}

}  // namespace jobfit
