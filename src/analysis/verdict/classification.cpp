#include "analysis/verdict/classification.hpp"

#include <csignal>

#include "analysis/output/output_scan.hpp"
#include "analysis/verdict/miscount.hpp"
#include "analysis/verdict/process_data_limit.hpp"
#include "analysis/verdict/program_error.hpp"
#include "model/usage.hpp"
#include "schedulers/traits.hpp"

namespace jobfit {
namespace {

using Classifier = std::optional<Classification> (*)(const TerminationContext&);
using enum Confidence;

constexpr double kNearLimitRatio = 0.95;
constexpr double kMaxHiddenLimitRatio = 0.75;
constexpr double kNearDataLimitRatio = 0.9;  // That limit also counts pages that are not resident.

Classification make_classification(Verdict verdict, Confidence confidence, std::string evidence) {
  return {verdict, confidence, {std::move(evidence)}};
}

std::string format_scheduler_statement(const TerminationContext& context,
                                       std::string_view statement) {
  const std::string& reason = context.record.evidence.reason;
  return fmt("{} says that {}{}.", context.get_source_name(), statement,
             reason.empty() ? "" : fmt(" ({})", reason));
}

bool has_exit_signal(const TerminationContext& context, int signal) {
  const auto code = context.job().exit_code;
  // Slurm 22 and before keep only the low seven bits of a script's status; PBS adds 256 to a
  // signal.
  return code == 128 + signal || context.record.evidence.signal == signal ||
         (context.measurement != nullptr && context.measurement->exit_code == 128 + signal) ||
         (get_traits(context.job().scheduler).has_lossy_exit_status && code == signal &&
          signal == SIGKILL);
}

bool is_within_request(const TerminationContext& context) {
  const auto request = context.job().memory.get_entitlement();
  const auto peak =
      std::max(select_peak_bytes(context.job()),
               context.oom_kill != nullptr ? context.oom_kill->victim.rss : std::nullopt);
  return !request || !peak || *peak <= *request * 1.05;
}

// The kernel kills the largest process on the host, whether or not it exceeded its reservation.
Classification classify_host_oom(const TerminationContext& context, Confidence confidence,
                                 std::string evidence) {
  const auto reserved = context.job().memory.get_entitlement();
  const auto peak = select_peak_bytes(context.job());
  Classification classification = make_classification(
      is_within_request(context) ? Verdict::host_out_of_memory : Verdict::out_of_memory,
      reserved && peak ? confidence : probable, std::move(evidence));
  if (reserved && peak) {
    classification.evidence.push_back(
        fmt("It was using {} of the {} that it had {}.", *peak, *reserved,
            context.job().memory.is_limit_kept() ? "asked for" : "reserved"));
  }
  return classification;
}

std::optional<Classification> match_unfinished(const TerminationContext& context) {
  if (context.job().state == State::pending)
    return make_classification(Verdict::running, sure,
                               format_scheduler_statement(context, "it is still waiting to start"));
  if (context.job().state == State::running)
    return make_classification(Verdict::running, sure, "It has not ended yet.");
  return std::nullopt;
}

std::optional<Classification> match_wrapper_limit(const TerminationContext& context) {
  if (context.measurement == nullptr || !context.measurement->exceeded_wrapper_limit)
    return std::nullopt;
  return make_classification(Verdict::out_of_memory, sure,
                             "Its measured memory exceeded the --limit given to `jobfit run`.");
}

// The scheduler records a termination by the agent as an ordinary signal.
std::optional<Classification> match_guard_action(const TerminationContext& context) {
  if (context.measurement == nullptr) return std::nullopt;
  for (const GuardAction& action : context.measurement->actions) {
    if (!action.is_enforced_termination()) continue;
    if (action.cause == GuardCause::lowered_reservation)
      return make_classification(Verdict::host_out_of_memory, sure, action.evidence);
    if (action.cause != GuardCause::kernel) {
      return make_classification(
          action.has_memory_cause() ? Verdict::out_of_memory : Verdict::cancelled, sure,
          fmt("jobfit's guard on its host ended it. {}", action.evidence));
    }
    if (context.job().state != State::completed)
      return classify_host_oom(context, sure, action.evidence);
  }
  return std::nullopt;
}

std::optional<Classification> match_timeout(const TerminationContext& context) {
  if (context.job().state != State::timeout) return std::nullopt;
  const bool is_cpu_limit = context.record.evidence.killed_for == LimitKind::cpu_time;
  return make_classification(
      Verdict::time_limit, sure,
      format_scheduler_statement(context,
                                 is_cpu_limit ? "it used up its CPU time" : "it ran out of time"));
}

// A kill by Slurm's polling is recorded as a cancel by root.
std::optional<Classification> match_slurm_polling_kill(const TerminationContext& context) {
  const Evidence& evidence = context.record.evidence;
  const bool is_cancelled_by_root = evidence.step_cancelled_by_root || evidence.cancelled_by == "0";
  if (!is_cancelled_by_root || !context.get_limit() ||
      context.get_reported_peak() <= context.get_limit())
    return std::nullopt;
  Classification classification =
      make_classification(Verdict::out_of_memory, probable,
                          fmt("It was cancelled by root while it used {}, above its limit of {}. "
                              "That is how Slurm records a job that it killed for memory.",
                              *context.get_reported_peak(), *context.get_limit()));
  check_for_miscount(context, classification);
  return classification;
}

std::optional<Classification> match_cancellation(const TerminationContext& context) {
  if (context.job().state != State::cancelled) return std::nullopt;
  const std::string& user = context.record.evidence.cancelled_by;
  if (context.record.origin.format == kMeasurementFormat)
    return make_classification(Verdict::cancelled, probable, "A signal asked it to stop.");
  return make_classification(
      Verdict::cancelled, sure,
      format_scheduler_statement(context,
                                 user.empty() || context.record.evidence.reason.contains(user)
                                     ? "it was cancelled"
                                     : "it was cancelled by " + user));
}

std::optional<Classification> match_cgroup_oom_kill(const TerminationContext& context) {
  if (context.measurement == nullptr || !context.measurement->cgroup ||
      context.measurement->cgroup->oom_kills == 0)
    return std::nullopt;
  if (context.measurement->cgroup->limit_caused_oom) {
    return make_classification(Verdict::out_of_memory, sure,
                               "The kernel killed one of its processes at the job's memory limit "
                               "(its cgroup's limit). File cache was not the cause.");
  }
  if (context.oom_kill != nullptr && is_numa_scope(context.oom_kill->scope)) return std::nullopt;
  return classify_host_oom(context, sure,
                           "The kernel killed one of its processes before the job reached its own "
                           "limit, because the whole host had run out of memory.");
}

std::optional<Classification> match_kernel_log(const TerminationContext& context) {
  if (context.oom_kill == nullptr) return std::nullopt;
  const OomKill& kill = *context.oom_kill;
  const std::string description =
      fmt("The kernel's log shows {} (pid {}) killed{}", kill.victim.name, kill.victim.pid,
          kill.victim.rss ? fmt(" while holding {}", *kill.victim.rss) : "");
  const Confidence confidence = kill.job_id.empty() && context.job().scheduler ? probable : sure;
  if (!kill.scope) return make_classification(Verdict::out_of_memory, probable, description + ".");
  if (kill.scope == OomScope::cgroup)
    return make_classification(Verdict::out_of_memory, confidence,
                               description + ", at its cgroup's limit.");
  const std::string cause = is_numa_scope(kill.scope)
                                ? fmt("the NUMA nodes that its {} bound it to were full",
                                      kill.scope == OomScope::cpuset ? "cpuset" : "memory policy")
                                : "the whole host had run out of memory";
  Classification classification =
      classify_host_oom(context, confidence, fmt("{}, because {}.", description, cause));
  if (!kill.other_processes.empty() && kill.other_processes.front().rss) {
    classification.evidence.push_back(fmt("The largest process beside it was {} (pid {}), with {}.",
                                          kill.other_processes.front().name,
                                          kill.other_processes.front().pid,
                                          *kill.other_processes.front().rss));
  }
  return classification;
}

std::optional<Classification> match_reported_memory_kill(const TerminationContext& context) {
  const Evidence& evidence = context.record.evidence;
  const bool is_address_space = evidence.killed_for == LimitKind::address_space;
  if (context.job().state != State::out_of_memory && evidence.killed_for != LimitKind::memory &&
      !is_address_space) {
    return std::nullopt;
  }
  // The kernel counts each page once and drops cache first, so its kills are never miscounts.
  const SchedulerTraits& traits = get_traits(context.job().scheduler);
  const bool is_kernel_kill = traits.reports_kernel_kills
                                  ? !evidence.kill_usage
                                  : !traits.kernel_kill_reason.empty() &&
                                        evidence.reason.starts_with(traits.kernel_kill_reason);
  Classification classification =
      make_classification(Verdict::out_of_memory, is_kernel_kill ? sure : probable,
                          format_scheduler_statement(
                              context, is_kernel_kill     ? "the kernel killed it for memory"
                                       : is_address_space ? "it passed its limit on address space"
                                                          : "it passed its memory limit"));
  classification.is_address_space_kill = is_address_space;
  if (!is_kernel_kill) check_for_miscount(context, classification);
  return classification;
}

std::optional<Classification> match_step_kill(const TerminationContext& context) {
  if (!context.record.evidence.step_out_of_memory || context.job().state == State::completed)
    return std::nullopt;
  return make_classification(
      Verdict::out_of_memory, probable,
      "The kernel killed one of its steps for memory, and the job then failed.");
}

std::optional<Classification> match_completion(const TerminationContext& context) {
  const JobAttempt& job = context.job();
  if (job.state ? job.state != State::completed : job.exit_code != 0) return std::nullopt;
  if (!job.state && job.wall_time.limit && job.elapsed >= job.wall_time.limit) return std::nullopt;
  // Its script may have ignored how the measured command ended.
  if (has_exit_signal(context, SIGKILL) && context.measurement != nullptr &&
      context.measurement->host_oom_kills > 0)
    return std::nullopt;
  if (job.state || !get_traits(job.scheduler).has_lossy_exit_status)
    return Classification{Verdict::completed, sure};
  return make_classification(
      Verdict::completed, probable,
      "It exited with status 0, but so may a job that Slurm ended: add State to sacct's "
      "fields.");
}

std::optional<Classification> match_kill_near_limit(const TerminationContext& context) {
  const bool is_unfinished = context.measurement != nullptr && !context.measurement->has_ended();
  const auto usage = std::max(context.get_reported_peak(), context.job().measured_peak);
  if (!(has_exit_signal(context, SIGKILL) || is_unfinished) || !context.get_limit() ||
      usage < *context.get_limit() * kNearLimitRatio)
    return std::nullopt;
  Classification classification =
      make_classification(Verdict::out_of_memory, probable,
                          fmt("It was killed by SIGKILL while it used {} of its limit of {}.",
                              *usage, *context.get_limit()));
  classification.is_address_space_kill = context.job().reported_kind == PeakKind::address_space;
  const bool is_kernel_kill =
      context.measurement != nullptr && context.measurement->host_oom_kills > 0;
  if (!is_kernel_kill) check_for_miscount(context, classification);
  return classification;
}

std::optional<Classification> match_host_oom_counter(const TerminationContext& context) {
  if (!has_exit_signal(context, SIGKILL) || context.measurement == nullptr ||
      context.measurement->host_oom_kills == 0)
    return std::nullopt;
  // The job's own cgroup would have counted the kill, so the victim was in another job.
  if (context.measurement->cgroup) return std::nullopt;
  return classify_host_oom(context, probable,
                           "It was killed by SIGKILL at a time when the kernel was killing "
                           "processes on its host to free memory.");
}

std::optional<Classification> match_neighbor_overuse(const TerminationContext& context) {
  if (!has_exit_signal(context, SIGKILL) || context.measurement != nullptr || !context.host_memory)
    return std::nullopt;
  Bytes total = select_peak_bytes(context.job()).value_or(Bytes());
  bool has_overuse = false;
  for (const JobAttempt* neighbor : context.neighbors) {
    total += select_peak_bytes(*neighbor).value_or(Bytes());
    const auto reserved = neighbor->memory.get_reserved();
    has_overuse |= reserved && select_peak_bytes(*neighbor) > *reserved + *context.host_memory / 20;
  }
  if (!has_overuse || total < *context.host_memory * 0.9) return std::nullopt;
  return classify_host_oom(context, probable,
                           fmt("It was killed by SIGKILL. The peaks of the jobs on its host add up "
                               "to {}, and the host has {}.",
                               total, *context.host_memory));
}

// A measurement that includes the end has the kernel's counters, which the rules above test.
std::optional<Classification> match_unrecorded_kernel_kill(const TerminationContext& context) {
  // A workflow's wrapper outlives its task, and records only the exit status.
  const bool is_workflow_task =
      context.record.evidence.workflow_manager && !context.job().reported_peak;
  if (!(is_workflow_task || get_traits(context.job().scheduler).omits_kernel_kills) ||
      !context.get_limit() || context.job().exit_code != 128 + SIGKILL ||
      context.record.evidence.signal ||
      (context.measurement != nullptr && context.measurement->has_ended())) {
    return std::nullopt;
  }
  if (is_workflow_task) {
    return make_classification(
        Verdict::out_of_memory, probable,
        "It was killed by SIGKILL, which is how a task ends at its memory limit.");
  }
  return make_classification(
      Verdict::out_of_memory, probable,
      fmt("One of its commands was killed by SIGKILL, and that is all that {} records when the "
          "kernel kills at a job's limit. The reported peak is from an earlier sample.",
          context.get_source_name()));
}

std::optional<Classification> match_refused_allocation(const TerminationContext& context) {
  const auto data_limit = get_process_data_limit(context.record);
  if (!data_limit || context.job().state != State::failed ||
      has_unrelated_error(context.record.evidence))
    return std::nullopt;
  // A peak above the limit is the sum of several processes.
  const auto peak = select_peak_bytes(context.job());
  if (peak < data_limit->size * kNearDataLimitRatio || peak > data_limit->size) return std::nullopt;
  return Classification{Verdict::out_of_memory,
                        probable,
                        {fmt("It failed while it used {}.", *peak),
                         describe_process_data_limit(context.job(), *data_limit)}};
}

std::optional<Classification> match_elapsed_time_limit(const TerminationContext& context) {
  const JobAttempt& job = context.job();
  if (!job.wall_time.limit || !(job.elapsed >= job.wall_time.limit)) return std::nullopt;
  if (job.state && !has_exit_signal(context, SIGKILL) && !has_exit_signal(context, SIGTERM))
    return std::nullopt;
  return make_classification(
      Verdict::time_limit, probable,
      fmt("It ended after {}, and its limit was {}.", format_duration(*job.elapsed),
          format_duration(*job.wall_time.limit)));
}

std::optional<Classification> match_external_signal(const TerminationContext& context) {
  if (has_exit_signal(context, SIGTERM)) {
    return make_classification(Verdict::cancelled, probable,
                               "It ended by SIGTERM, which is how a job is asked to stop.");
  }
  // The first signal of bkill. A limit sends it too, so the peak must rule that out.
  if (has_exit_signal(context, SIGINT) && context.get_reported_peak() &&
      context.get_reported_peak() < context.get_limit()) {
    return make_classification(Verdict::cancelled, probable,
                               "It ended by SIGINT while it was below its memory limit.");
  }
  if (context.measurement != nullptr && !context.measurement->has_ended() &&
      context.record.origin.format == kMeasurementFormat) {
    return make_classification(Verdict::unknown, unsure,
                               "Its measurement stops before the job's end: either jobfit was "
                               "killed together with the job, or its host went down.");
  }
  if (!has_exit_signal(context, SIGKILL)) return std::nullopt;
  if (context.measurement != nullptr && context.measurement->exit_code) {
    return make_classification(Verdict::failed, probable,
                               "It was killed by SIGKILL, but not by the kernel for memory. A "
                               "person, its own script or a monitoring program sent that signal.");
  }
  return make_classification(Verdict::failed, unsure,
                             "It was killed by SIGKILL, and nothing in its record points to "
                             "memory. The signal may have come from a person, from its own script, "
                             "or from the kernel if the whole host ran out of memory.");
}

std::optional<Classification> match_failure(const TerminationContext& context) {
  const JobAttempt& job = context.job();
  const Evidence& evidence = context.record.evidence;
  if (job.state != State::failed && !job.exit_code) {
    const OutputScan* scan = evidence.output_scan.get();
    if (job.state || scan == nullptr || !(scan->other_error || scan->memory_error))
      return std::nullopt;
    return Classification{Verdict::failed, scan->memory_error ? unsure : probable};
  }
  if (is_node_failure(context))
    return make_classification(Verdict::failed, sure,
                               format_scheduler_statement(context, "its node failed"));
  // The scheduler records a failed memory allocation as an ordinary error.
  const bool has_usage_data = context.measurement != nullptr ||
                              (context.get_limit() && context.get_reported_peak() > Bytes());
  const bool may_be_allocation_failure =
      !has_usage_data || get_address_space_limit(context) ||
      get_process_data_limit(context.record) ||
      (context.get_limit() &&
       context.get_reported_peak() >= *context.get_limit() * kNearLimitRatio);
  const bool is_sure = has_unrelated_error(evidence) ||
                       (evidence.program_error == ProgramError::none && !may_be_allocation_failure);
  return make_classification(
      Verdict::failed, is_sure ? sure : probable,
      job.exit_code > 0
          ? fmt("It exited with status {}, and nothing killed it for memory.", *job.exit_code)
          : format_scheduler_statement(context, "it failed"));
}

// A scheduler with a separate limit may omit it from the record, but the job's peak reached it.
bool is_killed_below_request(const JobRecord& record) {
  const JobAttempt& job = record.job;
  const auto reserved = job.memory.get_reserved();
  return record.evidence.killed_for == LimitKind::memory && reserved && job.reported_peak &&
         *job.reported_peak < *reserved * kMaxHiddenLimitRatio && job.nodes <= 1 &&
         get_traits(job.scheduler).has_separate_limit;
}

// The first match decides. Reported or observed causes come before inferred ones.
constexpr auto kClassifiers = std::to_array<Classifier>({match_unfinished,
                                                         match_guard_action,
                                                         match_wrapper_limit,
                                                         match_timeout,
                                                         match_cgroup_oom_kill,
                                                         match_kernel_log,
                                                         match_reported_memory_kill,
                                                         match_slurm_polling_kill,
                                                         match_cancellation,
                                                         match_step_kill,
                                                         match_program_error,
                                                         match_completion,
                                                         match_elapsed_time_limit,
                                                         match_kill_near_limit,
                                                         match_host_oom_counter,
                                                         match_neighbor_overuse,
                                                         match_unrecorded_kernel_kill,
                                                         match_external_signal,
                                                         match_refused_allocation,
                                                         match_failure});

}  // namespace

std::optional<Bytes> TerminationContext::get_limit() const {
  if (measurement != nullptr && measurement->exceeded_wrapper_limit)
    return measurement->wrapper_limit;
  if (record.evidence.kill_limit) return record.evidence.kill_limit;
  if (job().memory.limit) return job().memory.limit;
  if (is_killed_below_request(record)) return job().reported_peak;
  if (const auto reserved = job().memory.get_reserved()) return reserved;
  return oom_kill != nullptr ? oom_kill->limit : std::nullopt;
}

std::optional<Bytes> TerminationContext::get_reported_peak() const {
  return std::max(job().reported_peak, record.evidence.kill_usage);
}

std::string TerminationContext::get_source_name() const {
  return job().scheduler && record.origin.format != kMeasurementFormat
             ? std::string(get_display_name(*job().scheduler))
             : "Its record";
}

TerminationContext make_termination_context(const JobRecord& record,
                                            const AggregatedMeasurement* aggregate) {
  if (aggregate == nullptr) return {record};
  return {.record = record,
          .measurement = &aggregate->total,
          .host_memory = aggregate->total.host_memory,
          .max_per_node = get_max_node_peak(*aggregate)};
}

bool is_node_failure(const TerminationContext& context) {
  return context.record.evidence.reason.starts_with("NODE");
}

Classification classify_termination(const TerminationContext& context) {
  for (const Classifier classify : kClassifiers) {
    if (auto classification = classify(context)) return std::move(*classification);
  }
  Classification classification{.evidence = {"Its record does not say how it ended."}};
  if (const std::string& reason = context.record.evidence.reason; !reason.empty())
    classification.evidence.push_back(fmt("All that it says is: {}.", reason));
  return classification;
}

bool was_killed_for_memory(const JobRecord& record, Verdict verdict) {
  return is_limit_kill(verdict) || verdict == Verdict::host_out_of_memory ||
         record.evidence.step_out_of_memory;
}

}  // namespace jobfit
