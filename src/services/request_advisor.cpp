#include "services/request_advisor.hpp"

#include "analysis/explain/gpu_findings.hpp"
#include "analysis/sizing/error_sizing.hpp"
#include "analysis/sizing/record_changes.hpp"
#include "analysis/usage/resource_usage.hpp"
#include "services/node_sizes.hpp"

namespace jobfit {

RequestAdvisor::RequestAdvisor(const Path& store, const Config& config, SpoolScan spool_scan,
                               NodeLoader load_nodes)
    : config_(config), predictions_(store, spool_scan), load_nodes_(std::move(load_nodes)) {
  if (load_nodes_) return;
  load_nodes_ = [&config, spool_scan](std::optional<Scheduler> scheduler) {
    return spool_scan == SpoolScan::bounded ? get_cached_node_sizes(scheduler, config)
                                            : get_current_node_sizes(scheduler, config);
  };
}

Explanation RequestAdvisor::explain_attempt(const TerminationContext& context, HistoryAccess access,
                                            const DemandEstimate* sibling_demand) {
  Explanation explanation = explain_termination(context);
  // A task that completed must not lower the request that its siblings share.
  const bool covers_siblings =
      sibling_demand != nullptr && explanation.verdict == Verdict::completed;
  const DemandEstimate& demand = covers_siblings ? *sibling_demand : explanation.demand;
  explanation.findings.append_range(check_smaller_gpu(
      context, [&] { return list_gpu_types(get_node_sizes(context.job().scheduler), config_); }));
  if (explanation.needs_new_request) {
    explanation.recommendation = recommend(context.record, demand, access);
    if (covers_siblings && explanation.recommendation) {
      explanation.recommendation->reason.insert(
          0, fmt("This covers all the tasks of its {}, which share one request. ",
                 context.record.evidence.workflow_manager ? "step" : "array"));
    }
    if (auto oversize = describe_oversized_allocation(context.job(), explanation.demand,
                                                      get_node_sizes(context.job().scheduler))) {
      explanation.next_steps.push_back(std::move(*oversize));
      explanation.recommendation.reset();
    }
  }
  const auto& recommendation = explanation.recommendation;
  // Other runs may bound a change, but only this attempt's own findings ask for one.
  const ResourceIssues issues = assess_resources(context, explanation.verdict).issues;
  const bool has_core_or_time_issue =
      (issues.bits & ~ResourceIssues::get_bit(ResourceIssue::idle_gpus)) != 0;
  if (!has_core_or_time_issue || issues.contains(ResourceIssue::hung)) {
    if (recommendation) explanation.changes.directives.append_range(recommendation->directive);
    return explanation;
  }
  explanation.changes = recommend_changes(context.record, demand,
                                          recommendation ? &*recommendation : nullptr, access);
  return explanation;
}

ResourceChanges RequestAdvisor::recommend_changes_for_group(JobRecord latest,
                                                            const DemandEstimate& demand,
                                                            const Recommendation* memory,
                                                            HistoryAccess access) {
  latest.job.input_size.reset();
  return recommend_changes(latest, demand, memory, access);
}

ResourceChanges RequestAdvisor::recommend_changes(const JobRecord& record,
                                                  const DemandEstimate& demand,
                                                  const Recommendation* memory,
                                                  HistoryAccess access) {
  const JobAttempt& job = record.job;
  const ResourceDemand history = access == HistoryAccess::allowed
                                     ? predictions_.get_prediction(job).resources.recent_demand
                                     : ResourceDemand();
  const auto sufficient_memory =
      memory == nullptr && demand.has_size() ? recommend(record, demand, access) : std::nullopt;
  return recommend_record_changes({.job = job,
                                   .evidence = record.evidence,
                                   .nodes = get_node_sizes(job.scheduler),
                                   .demand = combine_overlapping_demands(demand.resources, history),
                                   .memory = sufficient_memory ? &*sufficient_memory : memory,
                                   .has_memory_change = memory != nullptr},
                                  config_);
}

std::optional<Recommendation> RequestAdvisor::recommend_for_group(JobRecord latest,
                                                                  const DemandEstimate& demand,
                                                                  HistoryAccess access) {
  latest.job.input_size.reset();
  return demand.has_size() ? recommend(latest, demand, access) : std::nullopt;
}

const NodeSizes& RequestAdvisor::get_node_sizes(std::optional<Scheduler> scheduler) {
  const std::scoped_lock lock(node_sizes_mutex_);
  const auto [nodes, is_new] = node_sizes_.try_emplace(scheduler);
  if (is_new) nodes->second = load_nodes_(scheduler);
  return nodes->second;
}

std::optional<Recommendation> RequestAdvisor::recommend(const JobRecord& record,
                                                        const DemandEstimate& demand,
                                                        HistoryAccess access) {
  const JobAttempt& job = record.job;
  auto recommendation = recommend_resources({.job = job,
                                             .nodes = get_node_sizes(job.scheduler),
                                             .demand = &demand,
                                             .prediction = access == HistoryAccess::allowed
                                                               ? &predictions_.get_prediction(job)
                                                               : nullptr});
  if (recommendation) set_directive(*recommendation, record);
  return recommendation;
}

std::optional<Recommendation> RequestAdvisor::recommend_from_history(JobRecord record,
                                                                     const DemandEstimate& demand) {
  record.job.input_size.reset();
  const predict::Prediction& prediction = predictions_.get_prediction(record.job);
  auto recommendation = recommend_resources(
      {.job = record.job,
       .nodes = get_node_sizes(record.job.scheduler),
       .prediction = &prediction,
       .lower_bound = compute_past_job_lower_bound(record, demand, prediction)});
  if (recommendation) set_directive(*recommendation, record);
  return recommendation;
}

void RequestAdvisor::set_directive(Recommendation& recommendation, const JobRecord& record) const {
  add_record_directive(recommendation, record, config_);
}

}  // namespace jobfit
