#include "analysis/usage/demand.hpp"

#include "analysis/usage/error_demand.hpp"
#include "analysis/usage/resource_usage.hpp"
#include "analysis/usage/setting_requests.hpp"
#include "analysis/verdict/process_data_limit.hpp"
#include "base/string_scanning.hpp"
#include "model/attempt_matching.hpp"
#include "model/request_rounding.hpp"
#include "model/usage.hpp"
#include "schedulers/traits.hpp"

namespace jobfit {
namespace {

// Schedulers sample about every 30 seconds, so they may miss the peak of a shorter job entirely.
constexpr Seconds kMinSampledRunTime{60};

// The scheduler's largest value for the whole job. One task's peak is assumed for every task.
std::optional<Bytes> get_reported_total(const JobRecord& record) {
  const JobAttempt& job = record.job;
  const int task_count = job.reported_kind == PeakKind::largest_task
                             ? record.evidence.task_count.value_or(job.nodes.value_or(1))
                             : 1;
  const auto total =
      task_count == 1 || !job.reported_peak ? job.reported_peak : *job.reported_peak * task_count;
  return std::max(total, record.evidence.kill_usage);
}

// Whether the record has no request to keep, and a peak that cannot be turned into one: that of
// one task, a total for several nodes or unknown slots, or the last sample before a kernel's kill.
bool is_unsizable(const TerminationContext& context, bool is_killed) {
  const JobAttempt& job = context.job();
  const Evidence& evidence = context.record.evidence;
  if (!job.scheduler || context.get_limit() || job.measured_peak || evidence.kill_usage ||
      context.oom_kill != nullptr) {
    return false;
  }
  const SchedulerTraits& traits = get_traits(job.scheduler);
  const bool lacks_slot_count = traits.requests_per_slot && !job.cores.get_reserved() &&
                                job.elapsed && job.cpu_time > *job.elapsed * 1.5;
  const bool is_partial_peak =
      job.reported_kind > PeakKind::largest_task ||
      (job.reported_kind == PeakKind::largest_task && !evidence.task_count);
  return lacks_slot_count || is_partial_peak || (is_killed && traits.reports_kernel_kills) ||
         (job.nodes > 1 && !evidence.max_per_node);
}

void add_peak(const TerminationContext& context, DemandEstimate& demand) {
  const JobAttempt& job = context.job();
  const auto peak = select_peak(job);
  const auto reported = get_reported_total(context.record);
  demand.is_partial = !peak || peak->bound == Bound::lower;
  if (peak && peak->bound == Bound::upper) {
    // The job shows only that its limit was enough. Headroom above that would grow with every run.
    demand.required = *job.memory.limit * 0.99;
    return;
  }
  demand.required = job.measured_peak;
  if (!peak || peak->source == UsageSource::reported || job.coverage == Coverage::partial) {
    // getrusage and the kernel's log catch a spike that the samples missed.
    demand.required =
        std::max({job.measured_peak, reported, context.record.evidence.largest_process,
                  context.oom_kill != nullptr ? context.oom_kill->victim.rss : std::nullopt});
  }
  // Under a cgroup the reported peak includes page cache, which never gets a job killed.
  const bool ignores_reported =
      job.coverage == Coverage::complete &&
      (job.enforced == EnforcedMetric::cgroup_charge || job.enforced == EnforcedMetric::none);
  demand.enforced = std::max(job.enforced_peak, ignores_reported ? std::nullopt : reported);
}

void add_address_space(const TerminationContext& context, DemandEstimate& demand) {
  const JobAttempt& job = context.job();
  const Evidence& evidence = context.record.evidence;
  const bool is_requested = requests_address_space(context.record) &&
                            (job.memory.request || context.measurement == nullptr);
  const bool is_reported = job.reported_kind == PeakKind::address_space;
  if (!is_requested && !is_reported && job.enforced != EnforcedMetric::address_space) return;
  // Where a record splits usage by host, its address space is only that of the first host.
  std::optional<Bytes> address_space =
      evidence.hosts.size() > 1 ? std::nullopt : evidence.address_space;
  if (is_reported) address_space = job.reported_peak;
  if (context.measurement != nullptr && job.coverage != Coverage::partial) {
    address_space = std::max(
        address_space, compute_enforced_peak(*context.measurement, EnforcedMetric::address_space));
  }
  demand.enforced = std::max(demand.enforced, address_space);
  demand.counts_address_space = address_space.has_value();
  demand.is_partial |= is_requested && !address_space;
}

// No process maps more than the whole job does. If that total does not fit in the limit of one
// process, the job shows only that its limit was enough.
void add_process_data(const TerminationContext& context, DemandEstimate& demand) {
  const auto limit =
      coalesce_values(get_process_data_limit(context.record), get_task_limit(context.record));
  if (!limit || demand.counts_address_space) return;
  std::optional<Bytes> address_space = context.record.evidence.address_space;
  if (context.measurement != nullptr && context.job().coverage != Coverage::partial)
    update_maximum(address_space, std::optional(context.measurement->maximums.address_space));
  if (address_space && add_headroom(*address_space) < limit->size) {
    update_maximum(demand.enforced, std::optional(*address_space * limit->request_multiplier));
  } else {
    demand.is_partial = true;
  }
}

// A scheduler that limits each process does not also kill on a sum of RSS. Moab can, but then the
// job would not have completed with that sum above its request.
bool is_rss_sum_unenforced(const TerminationContext& context) {
  return context.job().state == State::completed && get_process_data_limit(context.record) &&
         context.job().reported_peak > *context.job().memory.request * 1.2;
}

// Every node is granted the same share, but the first often needs far more than the others.
void add_node_spread(const TerminationContext& context, DemandEstimate& demand) {
  const JobAttempt& job = context.job();
  if (!job.scheduler || job.nodes <= 1 || demand.required <= Bytes()) return;
  demand.max_per_node =
      context.max_per_node ? context.max_per_node : context.record.evidence.max_per_node;
  const auto reserved = coalesce_values(job.memory.get_reserved(), context.get_limit());
  const Bytes total = demand.max_per_node.value_or(Bytes()) * *job.nodes;
  demand.has_unknown_spread = reserved && (!demand.max_per_node || add_headroom(total) > reserved);
  if (demand.has_unknown_spread || total <= demand.required) return;
  if (demand.enforced) demand.enforced = *demand.enforced * (total / *demand.required);
  demand.required = total;
}

void add_kill(const TerminationContext& context, Verdict verdict, DemandEstimate& demand) {
  const JobAttempt& job = context.job();
  if (verdict != Verdict::miscounted) {
    demand.kill_time = get_last_seen(job);
    demand.killed_at = context.get_limit() ? context.get_limit() : demand.required;
    return;
  }
  demand.miscount_time = get_last_seen(job);
  demand.miscounted_usage = std::max(
      {demand.required, demand.enforced, context.get_reported_peak(), context.get_limit()});
  demand.required = job.measured_peak;
  demand.enforced.reset();
}

// The RLIMIT_AS under which a measured command failed. A job may inherit a far larger one from the
// login node, so there it counts only if the address space came near it.
std::optional<Bytes> find_failed_rlimit(const TerminationContext& context) {
  const Measurement* measurement = context.measurement;
  if (measurement == nullptr || measurement->get_state() != State::failed) return std::nullopt;
  const auto limit = measurement->address_space_limit;
  return !context.job().memory.get_reserved() || limit < measurement->maximums.address_space * 2
             ? limit
             : std::nullopt;
}

// A trace, a hook's note and the agent may give no state at all.
bool ran_to_completion(const TerminationContext& context, Verdict verdict) {
  const JobAttempt& job = context.job();
  if (verdict != Verdict::completed && (verdict != Verdict::unknown || job.state)) return false;
  // The script may have ignored how the measured command ended.
  if (context.measurement != nullptr)
    return context.measurement->get_state().value_or(State::completed) == State::completed;
  return !job.scheduler || !job.elapsed || *job.elapsed >= kMinSampledRunTime;
}

}  // namespace

bool requests_address_space(const JobRecord& record) {
  const auto& memory = record.job.memory;
  const SchedulerTraits& traits = get_traits(record.job.scheduler);
  if (!memory.request) return traits.requests_address_space;
  return memory.request == record.evidence.address_space_limit && memory.request == memory.limit &&
         !traits.has_separate_address_space_limit;
}

namespace {

DemandEstimate estimate_memory_demand(const TerminationContext& context, Verdict verdict) {
  const JobAttempt& job = context.job();
  const bool is_killed =
      was_killed_for_memory(context.record, verdict) && verdict != Verdict::host_out_of_memory;
  DemandEstimate demand;
  if (job.state == State::pending || is_unsizable(context, is_killed)) return demand;
  add_peak(context, demand);
  if (is_rss_sum_unenforced(context)) demand.enforced.reset();
  // The job shows only that its request was enough. This size keeps that request.
  if (has_implausible_rss_sum(context.record)) demand.required = *job.memory.request / 2;
  add_address_space(context, demand);
  add_process_data(context, demand);
  if (is_killed) {
    add_kill(context, verdict, demand);
  } else {
    add_node_spread(context, demand);
  }
  add_program_error(context, verdict, demand);
  if (!demand.has_size()) return {};

  add_setting_requests(context, demand);
  if (demand.enforced <= demand.required) demand.enforced.reset();
  const auto reserved = job.memory.get_reserved();
  if (!is_killed && !demand.is_partial && ran_to_completion(context, verdict)) {
    demand.completed_allocation = reserved.value_or(Bytes());
  }
  if (demand.is_lower_bound())
    demand.retained_allocation = reserved ? reserved : context.get_limit();
  update_maximum(demand.retained_allocation, find_failed_rlimit(context));
  return demand;
}

}  // namespace

DemandEstimate estimate_demand(const TerminationContext& context, Verdict verdict) {
  DemandEstimate demand = estimate_memory_demand(context, verdict);
  demand.resources = make_resource_demand(context.job(), assess_resources(context, verdict));
  return demand;
}

void merge_demand(DemandEstimate& total, const DemandEstimate& other) {
  merge_resource_demand(total.resources, other.resources);
  for_each_demand_field(
      [](FieldInfo, auto& field, const auto& other_field) { field = std::max(field, other_field); },
      total, other);
}

}  // namespace jobfit
