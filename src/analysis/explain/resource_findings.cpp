#include "analysis/explain/resource_findings.hpp"

#include "analysis/usage/resource_usage.hpp"
#include "base/format.hpp"

namespace jobfit {
namespace {

// The fix names no count, because a recommendation also depends on memory, time and other runs.
Finding make_core_finding(const TerminationContext& context, Verdict verdict, bool is_overuse) {
  const CoreUsage usage = select_core_usage(context, verdict).value();
  const Evidence& record = context.record.evidence;
  const double busy_cores = usage.peak.value_or(usage.average);
  std::string evidence = record.task_cores_used && record.task_cores_dedicated > 0
                             ? fmt("Each task used {:.2f} cores on average, of {} dedicated to it.",
                                   *record.task_cores_used, *record.task_cores_dedicated)
                             : fmt("{:.1f} cores were busy on average over {}.", usage.average,
                                   format_approx_duration(usage.elapsed));
  if (is_overuse) {
    return {"cpu_overuse",
            fmt("It kept {:.1f} cores busy, but was given {}.", busy_cores, usage.dedicated),
            std::move(evidence), "Ask for more cores, or start fewer threads."};
  }
  return {"idle_cores",
          fmt("It kept only {:.1f} of its {} cores busy.", busy_cores, usage.dedicated),
          std::move(evidence), "Ask for fewer cores, or start more threads."};
}

Finding make_unused_time_finding(const JobAttempt& job) {
  const Seconds limit = job.wall_time.limit.value();
  return {"unused_time",
          fmt("It ran for {} of its time limit of {}.", format_duration(job.elapsed.value()),
              format_duration(limit)),
          "The scheduler plans for the whole limit.", "A shorter limit lets it start sooner."};
}

}  // namespace

std::vector<Finding> collect_resource_findings(const TerminationContext& context, Verdict verdict) {
  const ResourceIssues issues = assess_resources(context, verdict).issues;
  const bool is_overuse = issues.contains(ResourceIssue::cpu_overuse);
  std::vector<Finding> findings;
  if (is_overuse || issues.contains(ResourceIssue::idle_cores))
    findings.push_back(make_core_finding(context, verdict, is_overuse));
  if (issues.contains(ResourceIssue::unused_time))
    findings.push_back(make_unused_time_finding(context.job()));
  return findings;
}

}  // namespace jobfit
