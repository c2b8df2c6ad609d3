#include "analysis/usage/error_demand.hpp"

#include "analysis/output/output_scan.hpp"
#include "analysis/verdict/process_data_limit.hpp"
#include "model/node_count.hpp"
#include "model/request_rounding.hpp"
#include "model/usage.hpp"
#include "schedulers/traits.hpp"

namespace jobfit {
namespace {

// Few nodes have this much.
constexpr Bytes kMaxPlausibleAllocation = kTiB * 2;

// A runtime's own code, stacks and tables, beside a small heap.
constexpr Bytes kMinRuntimeOverhead = kMiB * 128;

std::optional<Bytes> get_refused_size(const Evidence& evidence) {
  return evidence.program_error == ProgramError::refused_allocation ||
                 evidence.program_error == ProgramError::program_limit
             ? evidence.failed_allocation
             : std::nullopt;
}

// The job's total if each node, or each process with its own limit, had got the allocation.
std::optional<Bytes> compute_refused_demand(const TerminationContext& context) {
  const auto size = get_refused_size(context.record.evidence);
  if (!size) return std::nullopt;
  const auto data_limit = get_process_data_limit(context.record);
  const int multiplier =
      data_limit ? data_limit->request_multiplier : get_node_count(context.job());
  return select_peak_bytes(context.job()).value_or(Bytes()) + *size * multiplier;
}

// The number of processes that have the limit, assuming that they fitted in the allocation.
int count_limited_processes(const TerminationContext& context, const LimitSyntax& syntax) {
  const JobAttempt& job = context.job();
  if (!syntax.is_per_worker) return get_node_count(job);
  const double core_count = std::max(job.cores.get_reserved().value_or(1), 1);
  const auto reserved = job.memory.get_entitlement();
  const auto limit = context.record.evidence.program_limit;
  return static_cast<int>(
      reserved && limit > Bytes() ? std::clamp(*reserved / *limit, 1.0, core_count) : core_count);
}

}  // namespace

std::optional<LimitAdvice> compute_limit_advice(const TerminationContext& context) {
  const Evidence& evidence = context.record.evidence;
  const ErrorSignature* signature = get_error_signature(evidence);
  if (signature == nullptr || signature->syntax.prefix.empty()) return std::nullopt;
  const LimitSyntax& syntax = signature->syntax;
  const int process_count = count_limited_processes(context, syntax);
  const Bytes share = context.job().memory.get_entitlement().value_or(Bytes()) / process_count;
  const auto compute_max_value = [](Bytes allowance) {
    return std::min(allowance * kHeapShareOfRequest, allowance - kMinRuntimeOverhead);
  };

  // A full heap is resident, so the peak stands for a limit that the message omits.
  const bool is_stated = evidence.program_limit || evidence.failed_allocation;
  // A sample may miss that peak, so assume at least Java's default of a quarter.
  Bytes last_value = select_peak_bytes(context.job()).value_or(Bytes()) / process_count;
  if (share > Bytes()) last_value = std::clamp(last_value, share / 4, share);
  if (is_stated) last_value = evidence.program_limit.value_or(Bytes());
  const Bytes min_value = std::max(compute_retry_request(last_value),
                                   evidence.failed_allocation.value_or(Bytes()) * 1.1);
  const Bytes max_value = compute_max_value(share);
  const Bytes step = std::max(syntax.unit, max_value >= kGiB * 8 ? kGiB : kMiB * 8);
  if (const Bytes value = round_down(max_value, step); value > Bytes() && value >= min_value)
    return LimitAdvice{syntax, value, share * process_count, is_stated};
  if (min_value <= Bytes()) return std::nullopt;
  const Bytes value = round_up(round_request(min_value), syntax.unit);
  const Bytes allowance = std::max(value / kHeapShareOfRequest, value + kMinRuntimeOverhead);
  return LimitAdvice{syntax, value, round_request(allowance * process_count)};
}

bool is_allocation_implausible(const TerminationContext& context) {
  const Bytes node_allocation =
      context.job().memory.get_entitlement().value_or(Bytes()) / get_node_count(context.job());
  return context.record.evidence.program_error == ProgramError::refused_allocation &&
         context.record.evidence.failed_allocation >
             std::max(kMaxPlausibleAllocation, node_allocation * 2);
}

bool is_refused_within_request(const TerminationContext& context) {
  const JobAttempt& job = context.job();
  const auto demand = compute_refused_demand(context);
  const auto reserved = job.memory.get_entitlement();
  // A runtime reserves some gigabytes that it never touches, and a short job's peak is unreliable.
  return demand && reserved && select_peak(job) && job.elapsed >= Seconds(60) &&
         !get_traits(job.scheduler).sets_address_space_rlimit && *demand * 4 + kGiB * 8 < *reserved;
}

void add_program_error(const TerminationContext& context, Verdict verdict, DemandEstimate& demand) {
  const Evidence& evidence = context.record.evidence;
  if (evidence.program_error <= ProgramError::none ||
      evidence.program_error == ProgramError::killed_process) {
    return;
  }
  // The program stopped before its real peak, even if its script went on.
  demand.is_partial |= !demand.killed_at;
  if (verdict == Verdict::program_memory_limit) {
    const auto advice = compute_limit_advice(context);
    const auto reserved = context.job().memory.get_entitlement();
    if (advice && reserved && advice->request > *reserved * 1.01)
      demand.setting_demand = advice->request;
  }
  if (verdict != Verdict::out_of_memory || !demand.killed_at) return;
  if (is_allocation_implausible(context) || is_refused_within_request(context)) {
    demand.killed_at.reset();
    demand.kill_time.reset();
    demand.is_partial = true;
  } else {
    demand.refused_demand = compute_refused_demand(context);
  }
}

}  // namespace jobfit
