#pragma once

// The running jobs and the nodes of a cluster, merged from its agents and its scheduler.

#include "analysis/cluster/node_status.hpp"
#include "schedulers/activity.hpp"

namespace jobfit {

enum class JobIssue { memory_overuse, cpu_overuse, hung, idle_gpus };
constexpr auto get_enum_names(JobIssue) {
  return std::array{"memory_overuse", "cpu_overuse", "hung", "idle_gpus"};
}

enum class NodeIssue { near_limit, overloaded, agent_silent };
constexpr auto get_enum_names(NodeIssue) {
  return std::array{"near_limit", "overloaded", "agent_silent"};
}

enum class LiveSource { agent, scheduler };
constexpr auto get_enum_names(LiveSource) { return std::array{"agent", "scheduler"}; }

struct Provenance {
  LiveSource source{};
  Instant time;
  bool is_stale = false;  // The agent has stopped reporting, and there is no other source.

  bool is_current_agent() const { return source == LiveSource::agent && !is_stale; }
};

// Sizes and counts are totals over the job's hosts. An absent value is unknown.
struct RunningJob {
  struct Host {
    std::string name;
    std::optional<Bytes> reserved;
  };

  std::string id;
  std::string cluster;
  std::string name;
  std::string user;
  std::string group;
  std::string account;
  std::string queue;
  std::vector<Host> hosts;
  std::optional<Instant> start;
  Provenance provenance;

  // An agent gives the current usage. A scheduler gives the peak memory and the mean cores so far.
  std::optional<Bytes> used;
  std::optional<double> cores_used;
  bool is_partial = false;  // The usage omits some hosts or tasks.
  std::optional<Bytes> reserved;
  std::optional<Bytes> kept_limit;
  std::optional<int> cores;
  HostGpuUsage gpu;
  std::optional<int> idle_gpu_count;
  std::optional<Seconds> idle_time;  // Only with JobIssue::hung.

  JobHostUsage worst_usage;  // The total or one host's, whichever has the greater overuse.
  std::vector<JobIssue> issues;
};

struct ClusterNode {
  NodeLoad load;
  Provenance provenance;
  std::optional<Instant> agent_time;  // Of the latest report.
  std::vector<NodeIssue> issues;
};

struct ClusterState {
  std::vector<RunningJob> jobs;    // Overusers, other issues, the largest, then stale jobs.
  std::vector<ClusterNode> nodes;  // Those with issues first, then by the fraction of memory used.
};

// `statuses` were read at `time`. `activity` is null if the scheduler has not responded.
ClusterState merge_cluster_state(std::span<const NodeStatus> statuses, Instant time,
                                 const SchedulerActivity* activity, const MemoryPolicy& policy);

}  // namespace jobfit
