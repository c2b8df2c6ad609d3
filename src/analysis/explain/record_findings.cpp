#include "analysis/explain/record_findings.hpp"

#include "analysis/verdict/process_data_limit.hpp"
#include "analysis/verdict/program_error.hpp"
#include "base/text.hpp"
#include "model/usage.hpp"
#include "schedulers/traits.hpp"

namespace jobfit {
namespace {

using OptionalFinding = std::optional<Finding>;

OptionalFinding check_idle_nodes(const TerminationContext& context,
                                 const Classification& classification) {
  const JobAttempt& job = context.job();
  const Evidence& evidence = context.record.evidence;
  if (job.nodes.value_or(1) < 2 || job.elapsed < Seconds(10) ||
      classification.verdict == Verdict::failed)
    return std::nullopt;
  const int node_count = *job.nodes;
  const auto make_finding = [&](std::int64_t used_count, std::string_view qualifier,
                                std::string reason) {
    return Finding{
        "idle_nodes", fmt("It {}used only {} of its {} nodes.", qualifier, used_count, node_count),
        std::move(reason),
        "Ask for fewer nodes, or start the work with a launcher such as srun or mpirun."};
  };
  if (std::ssize(evidence.hosts) > 1) {
    const auto used_count = std::ranges::count_if(evidence.hosts, [&](const HostUsage& host) {
      return host.cpu_time ? *host.cpu_time > *job.elapsed / 100 : host.memory > kMiB * 16;
    });
    if (used_count == 0 || used_count >= std::ssize(evidence.hosts)) return std::nullopt;
    return make_finding(used_count, "", "The scheduler saw next to no work on the others.");
  }
  // Processes started over ssh are not in the accounting, so the next two tests are heuristics.
  if (evidence.nodes_used == 1 && classification.verdict != Verdict::running) {
    return make_finding(1, "probably ", "No step of the job ran on the others.");
  }
  if (evidence.nodes_used || !job.cpu_time || !job.cores.get_reserved() ||
      job.elapsed < Seconds(60))
    return std::nullopt;
  const double busy_cores = *job.cpu_time / *job.elapsed;
  if (busy_cores < 0.5 || busy_cores > 1.02 * *job.cores.get_reserved() / node_count)
    return std::nullopt;
  return make_finding(1, "probably ",
                      fmt("Its {:.1f} busy cores would fit on one of them.", busy_cores));
}

OptionalFinding check_reported_swap(const TerminationContext& context,
                                    const Classification& /*classification*/) {
  const auto swap = context.record.evidence.swap;
  const auto peak = select_peak_bytes(context.job());
  if (!swap || *swap < kMiB * 64 ||
      !get_traits(context.job().scheduler).reports_address_space_as_swap)
    return std::nullopt;
  // Address space is never smaller than resident memory, and real swap is seldom larger.
  if (context.measurement != nullptr ? *swap < context.measurement->maximums.swap * 2 + kMiB * 64
                                     : !peak || *swap < *peak) {
    return std::nullopt;
  }
  return Finding{
      "swap_is_address_space",
      fmt("Its \"swap\" of {} is {}address space, not memory that was swapped out.", *swap,
          context.measurement != nullptr ? "" : "probably "),
      context.measurement != nullptr
          ? fmt("jobfit measured {} of real swap, and {} of address space.",
                context.measurement->maximums.swap, context.measurement->maximums.address_space)
          : "Without cgroup accounting, LSF reports virtual size as swap.",
      "The request need not cover it."};
}

OptionalFinding check_address_space_limit(const TerminationContext& context,
                                          const Classification& classification) {
  auto limit = context.record.evidence.address_space_limit;
  const auto job_context = context.measurement != nullptr ? context.measurement->job : std::nullopt;
  if (!limit && job_context && job_context->enforced == EnforcedMetric::address_space)
    limit = job_context->host_limit;
  if (context.measurement != nullptr && context.measurement->address_space_limit)
    limit = context.measurement->address_space_limit;
  const auto data_limit = limit ? std::nullopt : get_process_data_limit(context.record);
  if (data_limit) limit = data_limit->size;
  if (classification.verdict != Verdict::failed || !limit ||
      has_unrelated_error(context.record.evidence))
    return std::nullopt;
  const auto max_address_space = context.measurement != nullptr
                                     ? context.measurement->maximums.address_space
                                     : context.record.evidence.address_space;
  return Finding{
      "address_space_limit",
      fmt("It had a {} limit on {}, which also counts memory that a program reserves and never "
          "uses.",
          *limit, data_limit ? "the data of each process" : "address space"),
      max_address_space ? fmt("Its address space had reached {}.", *max_address_space) : "",
      "If its output says that it could not allocate memory, raise that limit."};
}

OptionalFinding check_ignored_kill(const TerminationContext& context,
                                   const Classification& classification) {
  const bool has_cgroup_kill = context.measurement != nullptr && context.measurement->cgroup &&
                               context.measurement->cgroup->oom_kills > 0;
  const bool has_continued = context.job().state == State::completed ||
                             classification.verdict == Verdict::time_limit ||
                             (context.job().exit_code == 0 &&
                              context.job().state == State::out_of_memory && has_cgroup_kill);
  if (!has_continued || !(has_cgroup_kill || context.record.evidence.step_out_of_memory))
    return std::nullopt;
  return Finding{"ignored_kill",
                 "One of its processes was killed for memory, and the script carried on.", "",
                 "Check its results, and put `set -e` in the script."};
}

OptionalFinding check_unmeasured_peak(const TerminationContext& context,
                                      const Classification& classification) {
  const auto average = context.record.evidence.average_memory;
  if (context.measurement != nullptr) return std::nullopt;
  if (const auto peak = select_peak(context.job()); peak && peak->bound == Bound::upper) {
    return Finding{
        "page_cache", "Its reported peak is probably file cache that filled the limit.",
        "It completed with its reported use exactly at the limit, which is typical of file cache.",
        "Measure it with `jobfit run` before asking for more."};
  }
  if (classification.verdict == Verdict::miscounted || !average || !context.get_reported_peak() ||
      context.job().elapsed < Seconds(60) ||
      *context.get_reported_peak() < std::max(*average * 3, *average + kMiB * 256)) {
    return std::nullopt;
  }
  return Finding{
      "spike", fmt("The peak was brief: on average it held {}.", *average),
      fmt("{} reports a maximum of {}.", context.get_source_name(), *context.get_reported_peak()),
      "The request must cover the maximum."};
}

OptionalFinding check_under_request(const TerminationContext& context,
                                    const Classification& classification) {
  const JobAttempt& job = context.job();
  const bool has_survived =
      classification.verdict == Verdict::completed || classification.verdict == Verdict::running;
  if (!has_survived || !job.memory.get_entitlement() ||
      select_peak_bytes(job) <= *job.memory.get_entitlement() * 1.05 ||
      select_peak_bytes(job) < kMiB * 16 || is_peak_address_space(job)) {
    return std::nullopt;
  }
  if (has_implausible_rss_sum(context.record)) {
    return Finding{"shared_pages",
                   "Memory that its processes share was probably counted once for each process.",
                   fmt("No process could hold more than {}, and their sum reached {}.",
                       get_process_data_limit(context.record)->size, *job.reported_peak),
                   "Measure it with `jobfit run` before asking for more."};
  }
  return Finding{"under_requested",
                 fmt("It used {}, but asked for only {}.", *select_peak_bytes(job),
                     *job.memory.get_entitlement()),
                 "Nothing stopped it this time.",
                 "Ask for more, or this job or another on its node may be killed."};
}

OptionalFinding check_neighbor_overuse(const TerminationContext& context,
                                       const Classification& classification) {
  const auto compute_excess = [](const JobAttempt* other) {
    return other->memory.get_entitlement() && select_peak_bytes(*other)
               ? *select_peak_bytes(*other) - *other->memory.get_entitlement()
               : Bytes();
  };
  const auto max_overuser = std::ranges::max_element(context.neighbors, {}, compute_excess);
  if (classification.verdict != Verdict::host_out_of_memory ||
      max_overuser == context.neighbors.end() || compute_excess(*max_overuser) <= Bytes()) {
    return std::nullopt;
  }
  return Finding{
      "neighbour_overuse",
      fmt("Job {} on the same host used {}, having asked for {}.", (*max_overuser)->id,
          *select_peak_bytes(**max_overuser), *(*max_overuser)->memory.get_entitlement()),
      "It was running when this job was killed."};
}

}  // namespace

std::vector<Finding> collect_record_findings(const TerminationContext& context,
                                             const Classification& classification) {
  std::vector<Finding> findings;
  for (const auto check :
       {check_ignored_kill, check_neighbor_overuse, check_address_space_limit, check_under_request,
        check_unmeasured_peak, check_reported_swap, check_idle_nodes}) {
    if (OptionalFinding finding = check(context, classification))
      findings.push_back(std::move(*finding));
  }
  return findings;
}

}  // namespace jobfit
