#include "services/wrapper/run_explanation.hpp"

#include "analysis/explain/findings.hpp"
#include "analysis/explain/gpu_findings.hpp"
#include "analysis/explain/resource_findings.hpp"
#include "analysis/sizing/record_changes.hpp"
#include "analysis/usage/resource_usage.hpp"
#include "analysis/usage/timeline_analysis.hpp"
#include "model/usage.hpp"
#include "schedulers/backend.hpp"
#include "services/node_sizes.hpp"

namespace jobfit {
namespace {

// Whether the command ended early, with no sign that it needs more than the request that it had.
bool is_inconclusive(const Measurement& measurement, const Explanation& explanation) {
  if (measurement.get_state().value_or(State::completed) == State::completed ||
      is_limit_kill(explanation.verdict))
    return false;
  const auto current = explanation.demand.retained_allocation;
  return !current || explanation.recommendation.value().memory_request.request <= *current;
}

}  // namespace

Site detect_site(const Measurement& measurement, const Config& config) {
  if (measurement.job) return {measurement.job->scheduler, measurement.job->enforced};
  Site site{detect_local_scheduler(config), config.get_enum<EnforcedMetric>("site.enforced")};
  if (site.enforced) return site;
  if (!site.scheduler) return {.enforced = EnforcedMetric::none};
  if (const auto read_enforcement = get_backend(*site.scheduler).read_site_enforcement)
    site.enforced = read_enforcement(config);
  return site;
}

LoadedAttempt make_run_attempt(const RunReport& report) {
  AggregatedMeasurement measured =
      report.ranks ? *report.ranks : aggregate_measurements({&report.measurement, 1});
  const auto& rank = measured.total.rank;
  if (!report.ranks && rank && !rank->count)
    measured.total.coverage = std::max(measured.total.coverage, Coverage::partial);
  return make_loaded_attempt(std::move(measured));
}

Explanation explain_run(const LoadedAttempt& attempt, const RunReport& report) {
  const Measurement& total = attempt.measured->total;
  Explanation explanation = explain_termination(make_termination_context(attempt));
  const DemandEstimate& demand = explanation.demand;
  JobAttempt job = attempt.job;
  job.scheduler = detect_site(total, report.config).scheduler;

  std::erase_if(explanation.findings,
                [](const Finding& finding) { return finding.code != "address_space_limit"; });
  explanation.findings.append_range(collect_memory_findings(total));
  if (report.job_total && total.coverage != Coverage::unfinished) {
    // One request serves all the commands of a job.
    const LoadedAttempt whole_job = make_loaded_attempt(*report.job_total);
    explanation.demand = explain_termination(make_termination_context(whole_job)).demand;
  }
  if (!report.has_later_wrapper) explanation.findings.append_range(check_over_request(job, demand));
  const std::vector<Finding> core_findings =
      collect_resource_findings(make_termination_context(attempt), explanation.verdict);
  explanation.findings.append_range(core_findings);
  explanation.findings.append_range(collect_gpu_findings(make_termination_context(attempt)));
  explanation.findings.append_range(check_smaller_gpu(make_termination_context(attempt), [&] {
    return list_gpu_types(get_cached_node_sizes(job.scheduler, report.config), report.config);
  }));

  const NodeSizes nodes = get_cached_node_sizes(job.scheduler, report.config);
  explanation.recommendation =
      recommend_resources({.job = job,
                           .nodes = nodes,
                           .demand = &demand,
                           .prediction = report.prediction ? &*report.prediction : nullptr});
  if (job.scheduler)
    add_directive(explanation.recommendation.value(), *job.scheduler, {}, report.config);
  explanation.needs_new_request = !is_inconclusive(total, explanation);
  if (!explanation.needs_new_request) {
    explanation.next_steps = {
        "It did not complete, so this run cannot show how much memory it needs."};
    if (!demand.retained_allocation) explanation.recommendation.reset();
    return explanation;
  }
  // A later command of the job may need the cores that this one left idle.
  if (!core_findings.empty() && !report.has_later_wrapper && total.coverage_gaps.empty()) {
    const ResourceDemand history =
        report.prediction ? report.prediction->resources.recent_demand : ResourceDemand();
    const Evidence evidence{.task_count = total.rank ? total.rank->count : std::nullopt};
    explanation.changes = recommend_record_changes(
        {job, evidence, nodes, combine_overlapping_demands(demand.resources, history),
         &explanation.recommendation.value()},
        report.config);
  } else {
    explanation.changes.directives.append_range(explanation.recommendation->directive);
  }
  return explanation;
}

}  // namespace jobfit
