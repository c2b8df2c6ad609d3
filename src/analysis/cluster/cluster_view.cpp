#include "analysis/cluster/cluster_view.hpp"

#include <unordered_map>

#include "model/gpu_summary.hpp"

namespace jobfit {
namespace {

void add_provenance(ClusterTotals& totals, std::int64_t& agent_count,
                    const Provenance& provenance) {
  if (!provenance.is_current_agent()) return;
  ++agent_count;
  totals.oldest_agent_time =
      std::min(totals.oldest_agent_time.value_or(provenance.time), provenance.time);
}

void add_job(ClusterTotals& totals, const RunningJob& job) {
  if (job.provenance.is_stale) {
    ++totals.stale_job_count;
    return;
  }
  ++totals.job_count;
  add_provenance(totals, totals.agent_job_count, job.provenance);
  if (job.used && job.reserved && !job.is_partial) {
    ++totals.measured_job_count;
    totals.used = totals.used.value_or(Bytes()) + *job.used;
    totals.reserved = totals.reserved.value_or(Bytes()) + *job.reserved;
  }
  auto& counts = totals.job_issue_counts;
  if (job.used && job.reserved) counts.try_emplace(JobIssue::memory_overuse);
  if (job.cores_used && job.cores) counts.try_emplace(JobIssue::cpu_overuse);
  if (job.cores_used) counts.try_emplace(JobIssue::hung);
  if (job.gpu.count > 0 && job.gpu.busy_count) counts.try_emplace(JobIssue::idle_gpus);
  for (const JobIssue issue : job.issues) ++counts[issue];
}

void add_node(ClusterTotals& totals, const ClusterNode& node) {
  ++totals.node_count;
  add_provenance(totals, totals.agent_node_count, node.provenance);
  auto& counts = totals.node_issue_counts;
  if (node.agent_time) counts.try_emplace(NodeIssue::agent_silent);
  if (!node.provenance.is_stale && node.load.available) counts.try_emplace(NodeIssue::near_limit);
  if (!node.provenance.is_stale && node.load.load) counts.try_emplace(NodeIssue::overloaded);
  for (const NodeIssue issue : node.issues) ++counts[issue];
}

}  // namespace

ClusterView select_cluster_view(const ClusterState& state, const ClusterSelection& selection) {
  const auto matches_host = [&](std::string_view name) {
    return selection.host.empty() || name == selection.host;
  };
  ClusterView view;
  std::unordered_map<std::string_view, ClusterView::NodeRow> rows_by_host;
  for (const RunningJob& job : state.jobs) {
    const bool is_on_host = selection.host.empty() ||
                            std::ranges::any_of(job.hosts, matches_host, &RunningJob::Host::name);
    if (!is_on_host || !selection.includes_job(job)) continue;
    view.jobs.push_back(&job);
    add_job(view.totals, job);
    for (const RunningJob::Host& host : job.hosts) {
      ClusterView::NodeRow& row = rows_by_host[host.name];
      ++row.job_count;
      row.reserved = add_known(row.reserved, host.reserved);
    }
  }
  for (const ClusterNode& node : state.nodes) {
    const std::string& name = node.load.name;
    if (!matches_host(name) || (!selection.includes_all_nodes && !rows_by_host.contains(name)))
      continue;
    view.nodes.emplace_back(rows_by_host[name]).node = &node;
    add_node(view.totals, node);
  }
  return view;
}

}  // namespace jobfit
