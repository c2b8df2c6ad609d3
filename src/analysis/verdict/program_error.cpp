#include "analysis/verdict/program_error.hpp"

#include "analysis/output/output_scan.hpp"
#include "analysis/verdict/process_data_limit.hpp"
#include "base/string_scanning.hpp"
#include "model/usage.hpp"

namespace jobfit {
namespace {

// The usage, as a fraction of the limit, at which a process's death indicates memory. A sample
// misses the last growth, so it need not be near 1.
constexpr double kMinUsageRatioOfKill = 0.5;
constexpr double kMinUsageRatioOfDeath = 0.8;

// Many things send SIGKILL, so the job's usage or the kernel's counters must not contradict it.
bool is_kill_for_memory(const TerminationContext& context, bool is_ambiguous) {
  const Measurement* measurement = context.measurement;
  if (measurement != nullptr && measurement->has_ended() &&
      measurement->coverage == Coverage::complete && measurement->host_oom_kills == 0) {
    return false;
  }
  const auto peak = select_peak(context.job());
  const auto limit = context.get_limit();
  if (!peak || !limit) return !is_ambiguous;
  if (peak->value >= *limit * (is_ambiguous ? kMinUsageRatioOfDeath : kMinUsageRatioOfKill))
    return true;
  return !is_ambiguous && (peak->bound == Bound::lower || context.job().nodes > 1);
}

std::optional<Verdict> select_verdict(const TerminationContext& context,
                                      const ErrorSignature* signature) {
  const Evidence& evidence = context.record.evidence;
  switch (evidence.program_error.value_or(ProgramError::none)) {
    case ProgramError::none:
      break;
    case ProgramError::killed_process:
      if (!is_kill_for_memory(context,
                              signature == nullptr || signature->role == SignatureRole::ambiguous))
        break;
      return Verdict::out_of_memory;
    case ProgramError::refused_allocation:
    case ProgramError::memory_kill:
      return Verdict::out_of_memory;
    case ProgramError::program_limit:
      // The job's limit was the lower of the two.
      if (signature != nullptr && signature->syntax.is_rlimit && context.get_limit() &&
          evidence.program_limit > *context.get_limit() * 1.05) {
        return Verdict::out_of_memory;
      }
      return Verdict::program_memory_limit;
    case ProgramError::gpu_memory:
      return Verdict::gpu_out_of_memory;
    case ProgramError::shared_memory:
      return Verdict::shared_memory_full;
  }
  return std::nullopt;
}

bool has_ended_otherwise(const TerminationContext& context) {
  const JobAttempt& job = context.job();
  if (job.state ? job.state == State::completed : job.exit_code == 0)
    return !context.record.evidence.is_error_fatal;
  return is_node_failure(context) ||
         (job.wall_time.limit && job.elapsed >= job.wall_time.limit && !job.state);
}

void add_error_evidence(const OutputError& error, std::vector<std::string>& sentences) {
  sentences.push_back(quote_error(error));
  if (!error.signature->meaning.empty()) sentences.emplace_back(error.signature->meaning);
}

}  // namespace

std::optional<Classification> match_program_error(const TerminationContext& context) {
  const Evidence& evidence = context.record.evidence;
  if (evidence.program_error <= ProgramError::none || has_ended_otherwise(context))
    return std::nullopt;
  const ErrorSignature* signature = get_error_signature(evidence);
  const auto verdict = select_verdict(context, signature);
  if (!verdict) return std::nullopt;

  const OutputScan* scan = evidence.output_scan.get();
  const bool is_stale = scan != nullptr && scan->is_modified_later;
  const bool is_sure = (signature == nullptr || signature->role >= SignatureRole::specific) &&
                       context.job().state != State::completed && !is_stale;
  Classification result{.verdict = *verdict,
                        .confidence = is_sure ? Confidence::sure : Confidence::probable,
                        .is_from_output = true};
  if (scan != nullptr && scan->memory_error) {
    add_error_evidence(*scan->memory_error, result.evidence);
  } else {
    result.evidence.push_back(
        fmt("Its output had a memory error. {}", signature != nullptr ? signature->meaning : ""));
  }
  if (is_stale)
    result.evidence.emplace_back(
        "That file changed after the job, so another may have written it.");
  if (evidence.program_error != ProgramError::refused_allocation) return result;
  if (const auto limit = get_address_space_limit(context)) {
    result.is_address_space_kill = true;
    result.evidence.push_back(fmt(
        "Its address space was limited to {}, which counts memory that is never touched.", *limit));
  } else if (const auto data_limit = get_process_data_limit(context.record)) {
    result.evidence.push_back(describe_process_data_limit(context.job(), *data_limit));
  }
  return result;
}

std::vector<std::string> describe_other_output(const Evidence& evidence) {
  const OutputScan* scan = evidence.output_scan.get();
  std::vector<std::string> sentences;
  if (scan == nullptr) return sentences;
  if (scan->memory_error) {
    sentences.push_back(quote_error(*scan->memory_error));
  } else if (scan->other_error) {
    add_error_evidence(*scan->other_error, sentences);
  } else {
    sentences.push_back(
        fmt("There is no memory error at the end of {}.", join(scan->files, " or ")));
  }
  return sentences;
}

std::optional<Bytes> get_address_space_limit(const TerminationContext& context) {
  return coalesce_values(
      context.record.evidence.address_space_limit,
      context.measurement != nullptr ? context.measurement->address_space_limit : std::nullopt);
}

}  // namespace jobfit
