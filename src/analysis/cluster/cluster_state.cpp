#include "analysis/cluster/cluster_state.hpp"

#include <map>
#include <set>

#include "analysis/guard/cpu_and_login_policy.hpp"
#include "analysis/guard/node_ranking.hpp"
#include "analysis/usage/gpu_idleness.hpp"
#include "analysis/usage/idle_time.hpp"
#include "base/string_scanning.hpp"
#include "model/gpu_summary.hpp"
#include "model/host_names.hpp"
#include "model/job_id.hpp"
#include "model/usage.hpp"

namespace jobfit {
namespace {

constexpr Seconds kMaxStatusAge = kNodeStatusInterval * 3;

// A job's status on one host.
struct JobPart {
  const NodeStatus* node;
  const JobStatus* job;
};
using JobParts = std::vector<JobPart>;
using HostNames = std::set<std::string, std::less<>>;

// An agent omits the domain.
std::string_view strip_domain(std::string_view host) { return get_text_before(host, "."); }

// The sum of the ranks of a parallel job may be within its reservation while one host is not.
void set_overuse(RunningJob& job, const JobParts& parts) {
  job.worst_usage = {.required = job.used.value_or(Bytes()),
                     .reserved = job.reserved,
                     .cores_used = job.cores_used.value_or(0),
                     .cores = job.cores,
                     .kept_limit = job.kept_limit};
  bool has_cpu_overuse = exceeds_cores(job.worst_usage);
  for (const JobPart& part : parts) {
    has_cpu_overuse |= exceeds_cores(part.job->usage);
    if (has_greater_overuse(part.job->usage, job.worst_usage)) job.worst_usage = part.job->usage;
  }
  if (job.worst_usage.get_overrun() > Bytes()) job.issues.push_back(JobIssue::memory_overuse);
  if (has_cpu_overuse) job.issues.push_back(JobIssue::cpu_overuse);
}

void set_idleness(RunningJob& job, std::optional<Seconds> idle_time, bool has_idle_gpu) {
  if (idle_time && !job.is_partial && job.gpu.busy_count.value_or(0) == 0) {
    job.idle_time = idle_time;
    job.issues.push_back(JobIssue::hung);
  }
  if (has_idle_gpu) job.issues.push_back(JobIssue::idle_gpus);
}

// Without its usage.
RunningJob make_listed_job(const JobAttempt& listed, Instant time) {
  RunningJob job{.id = listed.id,
                 .cluster = listed.cluster,
                 .name = listed.name,
                 .user = listed.user,
                 .group = listed.group,
                 .account = listed.account,
                 .queue = listed.queue,
                 .start = listed.start,
                 .provenance = {LiveSource::scheduler, time},
                 .cores = listed.cores.get_reserved(),
                 .gpu = {.count = listed.gpus.get_reserved()}};
  if (listed.memory.get_reserved() > Bytes()) job.reserved = listed.memory.get_reserved();
  const auto hosts = expand_hosts(listed.hosts);
  for (const std::string& host : hosts)
    job.hosts.emplace_back(std::string(strip_domain(host)),
                           hosts.size() == 1 ? job.reserved : std::nullopt);
  return job;
}

RunningJob make_scheduler_job(JobRecord record, Instant time) {
  JobAttempt& listed = record.job;
  if (!listed.elapsed && listed.start) listed.elapsed = std::max<Seconds>(time - *listed.start, {});
  RunningJob job = make_listed_job(listed, time);
  if (!is_peak_address_space(listed)) job.used = select_peak_bytes(listed);
  job.is_partial = job.used && listed.reported_kind >= PeakKind::largest_task;
  if (const auto busy_cores = select_busy_cores(listed)) job.cores_used = busy_cores->value;
  set_overuse(job, {});
  set_idleness(job, find_running_idle_time({record}), has_idle_gpus(listed));
  return job;
}

// The scheduler's listing may be newer than the agent's query, or may be the only one to succeed.
RunningJob describe_agent_job(const JobStatus& status, const JobRecord* record) {
  RunningJob job = record != nullptr ? make_listed_job(record->job, {}) : RunningJob();
  const JobContext& context = status.context;
  if (record == nullptr) {
    job.id = context.id;
    job.name = context.name;
    job.user = status.usage.user;
    job.account = context.account;
    job.queue = context.queue;
  }
  job.cluster = std::string(coalesce_values(context.cluster, job.cluster));
  job.reserved = coalesce_values(context.request, job.reserved);
  job.kept_limit = status.usage.kept_limit;
  job.cores = coalesce_values(context.cores, job.cores);
  job.gpu.count = coalesce_values(context.gpus, job.gpu.count);
  return job;
}

void add_host(RunningJob& job, const JobPart& part) {
  auto host = std::ranges::find(job.hosts, part.node->host, &RunningJob::Host::name);
  if (host == job.hosts.end()) host = job.hosts.insert(host, {part.node->host});
  // Where a scheduler has no reservation for each host, the agent assumes the job's total.
  const JobContext& context = part.job->context;
  if (part.job->usage.reserved < context.request) host->reserved = part.job->usage.reserved;
}

// `parts` is not empty. `record` is null if the scheduler does not list the job.
RunningJob make_agent_job(const JobParts& parts, const JobRecord* record,
                          const HostNames& reporting_hosts) {
  const auto get_node_count = [](const JobPart& part) { return part.job->context.nodes; };
  const JobStatus& status = *std::ranges::max(parts, {}, get_node_count).job;
  RunningJob job = describe_agent_job(status, record);
  // The scheduler's names for the nodes may differ from their host names.
  if (job.hosts.size() <= parts.size() && status.context.nodes <= std::ssize(parts))
    job.hosts.clear();
  // A host whose agent does not report the job runs none of its processes.
  const auto is_reporting = [&](const auto& host) { return reporting_hosts.contains(host.name); };
  job.is_partial = job.hosts.empty() ? status.context.nodes > std::ssize(parts)
                                     : !std::ranges::all_of(job.hosts, is_reporting);
  job.provenance = {LiveSource::agent, Instant::max()};
  job.used = Bytes();
  job.cores_used = 0;
  job.gpu = {job.gpu.count, Bytes(), 0};
  std::optional<int> host_gpu_count;
  std::optional<Seconds> idle_time = Seconds::max();
  for (const JobPart& part : parts) {
    const JobHostUsage& usage = part.job->usage;
    add_host(job, part);
    job.provenance.time = std::min(job.provenance.time, part.node->time);
    job.start = std::min(job.start.value_or(Instant::max()), part.job->start);
    *job.used += usage.required;
    *job.cores_used += usage.cores_used;
    job.gpu.memory = add_known(job.gpu.memory, usage.gpu.memory);
    job.gpu.busy_count = add_known(job.gpu.busy_count, usage.gpu.busy_count);
    if (usage.gpu.count) host_gpu_count = host_gpu_count.value_or(0) + *usage.gpu.count;
    if (const auto count = part.job->idle_gpu_count)
      job.idle_gpu_count = job.idle_gpu_count.value_or(0) + *count;
    idle_time = std::min(idle_time, part.job->idle_time);
  }
  job.gpu.count = coalesce_values(job.gpu.count, host_gpu_count);
  if (job.hosts.size() == 1 && !job.is_partial) job.hosts.front().reserved = job.reserved;
  set_overuse(job, parts);
  set_idleness(job, idle_time, job.idle_gpu_count > 0);
  return job;
}

// Groups the agents' statuses by job, and matches them with the scheduler's records.
class JobIndex {
 public:
  struct Entry {
    const JobRecord* record = nullptr;
    JobParts current_parts;
    JobParts stale_parts;
  };

  explicit JobIndex(std::span<const JobRecord> records) {
    for (const JobRecord& record : records) {
      for (const std::string* id : {&record.job.id, &record.evidence.raw_id}) {
        if (!id->empty()) listed_[{strip_server_suffix(*id), record.job.user}] = entries_.size();
      }
      entries_.emplace_back(&record);
    }
  }

  Entry& get_entry(const JobStatus& status) {
    const Key key{strip_server_suffix(status.context.id), status.usage.user};
    if (const auto listed = listed_.find(key); listed != listed_.end())
      return entries_[listed->second];
    const auto [unlisted, is_new] =
        unlisted_.try_emplace({status.context.cluster, key}, entries_.size());
    return is_new ? entries_.emplace_back() : entries_[unlisted->second];
  }

  std::span<const Entry> entries() const { return entries_; }

 private:
  using Key = std::pair<std::string_view, std::string_view>;  // The ID and the user.

  std::vector<Entry> entries_;
  std::map<Key, size_t> listed_;
  std::map<std::pair<std::string_view, Key>, size_t> unlisted_;  // Also by cluster.
};

bool has_higher_rank(const RunningJob& a, const RunningJob& b) {
  const auto get_class = [](const RunningJob& job) {
    if (job.provenance.is_stale) return 3;
    return job.issues.empty() ? 2 : (job.issues.front() <= JobIssue::cpu_overuse ? 0 : 1);
  };
  if (get_class(a) != get_class(b)) return get_class(a) < get_class(b);
  if (has_greater_overuse(a.worst_usage, b.worst_usage)) return true;
  return !has_greater_overuse(b.worst_usage, a.worst_usage) && a.reserved > b.reserved;
}

std::vector<RunningJob> merge_jobs(std::span<const NodeStatus> statuses,
                                   const HostNames& reporting_hosts,
                                   const SchedulerActivity* activity) {
  JobIndex index(activity != nullptr ? activity->jobs : std::span<const JobRecord>());
  for (const NodeStatus& node : statuses) {
    for (const JobStatus& job : node.jobs) {
      JobIndex::Entry& entry = index.get_entry(job);
      (reporting_hosts.contains(node.host) ? entry.current_parts : entry.stale_parts)
          .emplace_back(&node, &job);
    }
  }
  std::vector<RunningJob> jobs;
  for (const auto& [record, current_parts, stale_parts] : index.entries()) {
    if (!current_parts.empty()) {
      jobs.push_back(make_agent_job(current_parts, record, reporting_hosts));
    } else if (record != nullptr) {
      jobs.push_back(make_scheduler_job(*record, activity->time));
    } else if (activity == nullptr) {
      RunningJob& job = jobs.emplace_back(make_agent_job(stale_parts, nullptr, reporting_hosts));
      job.provenance.is_stale = true;
      job.issues.clear();
      job.idle_time.reset();
    }
  }
  std::ranges::stable_sort(jobs, has_higher_rank);
  return jobs;
}

std::vector<NodeIssue> find_node_issues(const NodeLoad& node, const MemoryPolicy& policy) {
  std::vector<NodeIssue> issues;
  if (node.memory && node.available &&
      (is_memory_nearly_full(*node.memory, *node.available) ||
       classify_pressure({*node.memory, *node.available}, policy) >= PressureLevel::shortage)) {
    issues.push_back(NodeIssue::near_limit);
  }
  if (node.load && node.cores > 0 &&
      classify_load(*node.load, *node.cores) == LoadLevel::overloaded)
    issues.push_back(NodeIssue::overloaded);
  return issues;
}

std::vector<ClusterNode> merge_nodes(std::span<const NodeStatus> statuses,
                                     const HostNames& reporting_hosts,
                                     const SchedulerActivity* activity,
                                     const MemoryPolicy& policy) {
  std::map<std::string_view, ClusterNode> by_name;
  for (const NodeStatus& status : statuses) {
    by_name[status.host] = {
        {status.host, status.memory, status.available, status.load, status.cores},
        {LiveSource::agent, status.time, !reporting_hosts.contains(status.host)},
        status.time};
  }
  for (const NodeLoad& load : activity != nullptr ? activity->nodes : std::span<const NodeLoad>()) {
    const std::string_view name = strip_domain(load.name);
    if (reporting_hosts.contains(name)) continue;
    ClusterNode& node = by_name[name];
    node.load = load;
    node.load.name = name;
    node.provenance = {LiveSource::scheduler, activity->time};
  }
  std::vector<ClusterNode> nodes;
  for (auto& [name, node] : by_name) {
    if (!node.provenance.is_stale) node.issues = find_node_issues(node.load, policy);
    if (node.agent_time && !reporting_hosts.contains(name))
      node.issues.push_back(NodeIssue::agent_silent);
    nodes.push_back(std::move(node));
  }
  std::ranges::stable_sort(nodes, {}, [](const ClusterNode& node) {
    const auto& [name, memory, available, load, cores] = node.load;
    return std::tuple(node.issues.empty() ? INT8_MAX : std::to_underlying(node.issues.front()),
                      memory > Bytes() && available ? *available / *memory : 1.0,
                      -load.value_or(0) / std::max(cores.value_or(1), 1));
  });
  return nodes;
}

}  // namespace

ClusterState merge_cluster_state(std::span<const NodeStatus> statuses, Instant time,
                                 const SchedulerActivity* activity, const MemoryPolicy& policy) {
  HostNames reporting_hosts;
  for (const NodeStatus& status : statuses) {
    if (time - status.time <= kMaxStatusAge) reporting_hosts.insert(status.host);
  }
  return {merge_jobs(statuses, reporting_hosts, activity),
          merge_nodes(statuses, reporting_hosts, activity, policy)};
}

}  // namespace jobfit
