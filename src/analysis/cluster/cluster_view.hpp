#pragma once

// The part of a ClusterState that one viewer has selected, with its totals.

#include <functional>
#include <map>

#include "analysis/cluster/cluster_state.hpp"

namespace jobfit {

// Stale jobs count only in `stale_job_count`.
struct ClusterTotals {
  std::int64_t job_count = 0;
  std::int64_t agent_job_count = 0;
  std::int64_t stale_job_count = 0;
  std::int64_t node_count = 0;
  std::int64_t agent_node_count = 0;
  // The jobs whose reservation and whole usage are known, and the sums over those jobs.
  std::int64_t measured_job_count = 0;
  std::optional<Bytes> used;
  std::optional<Bytes> reserved;
  // For each issue: the jobs or nodes that have it. Absent if no source has the data to find it.
  std::map<JobIssue, std::int64_t> job_issue_counts;
  std::map<NodeIssue, std::int64_t> node_issue_counts;
  std::optional<Instant> oldest_agent_time;  // Of the agents that are reporting.
};

// Points into a ClusterState, and keeps its order.
struct ClusterView {
  struct NodeRow {
    const ClusterNode* node;
    std::int64_t job_count = 0;  // These two cover the selected jobs.
    std::optional<Bytes> reserved = Bytes();
  };

  std::vector<const RunningJob*> jobs;
  std::vector<NodeRow> nodes;
  ClusterTotals totals;
};

struct ClusterSelection {
  std::function_ref<bool(const RunningJob&)> includes_job;
  std::string_view host;            // Empty for all hosts.
  bool includes_all_nodes = false;  // Otherwise only those that run a selected job.
};

ClusterView select_cluster_view(const ClusterState& state, const ClusterSelection& selection);

}  // namespace jobfit
