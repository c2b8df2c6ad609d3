#include "analysis/simulate/workload.hpp"

#include <climits>
#include <map>
#include <ranges>

#include "schedulers/syntax.hpp"

namespace jobfit::simulate {
namespace {

// Slurm's backfill scheduler assumes this for a job without a time limit.
constexpr std::chrono::seconds kDefaultTimeLimit = std::chrono::days(365);

// Queues that have the same nodes share a partition, and so compete in order of submission.
class PartitionTable {
 public:
  explicit PartitionTable(const NodeSizes& nodes) : nodes_(nodes) {}

  struct Entry {
    int index = 0;
    std::optional<int> max_cores;
  };

  const Entry& get_entry(std::string_view queue, std::vector<Partition>& partitions) {
    const auto [entry, is_new] = entries_.try_emplace(queue);
    if (!is_new) return entry->second;
    const NodeSizes eligible = nodes_.filter_by_queue(queue);
    Partition partition;
    for (const auto& [index, type] : std::views::enumerate(nodes_.types())) {
      if (std::ranges::contains(eligible.types(), type.queues, &NodeType::queues))
        partition.push_back(static_cast<int>(index));
    }
    const auto index = std::ranges::find(partitions, partition) - partitions.begin();
    if (index == std::ssize(partitions)) partitions.push_back(std::move(partition));
    return entry->second = {static_cast<int>(index), eligible.get_max_cores()};
  }

 private:
  const NodeSizes& nodes_;
  std::map<std::string_view, Entry> entries_;
};

// Many records have no node count, so a job is spread over as many nodes as its cores require.
JobShape make_shape(const RecordedJob& job, const PartitionTable::Entry& partition) {
  const int node_count = std::max(
      job.node_count, divide_rounding_up(job.cores, partition.max_cores.value_or(job.cores)));
  return {partition.index, node_count, divide_rounding_up(job.cores, node_count),
          std::max(job.time_limit.value_or(kDefaultTimeLimit), *job.run_time)};
}

// A job without a peak uses its whole request, and one without a request reserves its peak.
void set_memory(QueueJob& queued, const RecordedJob& job) {
  const auto& outcome = job.replay.outcome;
  if (job.owner_request) {
    queued.owner_request = *job.owner_request;
  } else if (outcome) {
    queued.owner_request = {outcome->required, outcome->enforced};
  }
  queued.required = outcome ? outcome->required : queued.owner_request.reservation;
  queued.enforced = outcome ? outcome->enforced : queued.owner_request.reservation;
  queued.is_resizable = queued.is_measured && job.owner_request && outcome;
  queued.is_retried = !outcome || !is_kill(outcome->kind);
}

}  // namespace

Workload make_workload(std::span<const RecordedJob> jobs, const TimeWindow& window,
                       const NodeSizes& nodes, const MemoryPolicy& guard) {
  Workload workload{.node_types = {std::from_range, nodes.types()}, .guard = guard};
  PartitionTable partition_table(nodes);
  for (const auto& [index, job] : std::views::enumerate(jobs)) {
    if (window.until && job.get_submit_time() >= *window.until) break;
    if (!job.run_time) continue;
    QueueJob queued{
        .submit_time = job.get_submit_time(),
        .run_time = *job.run_time,
        .shape = make_shape(job, partition_table.get_entry(job.queue, workload.partitions)),
        .recorded_index = static_cast<std::uint32_t>(index),
        .is_measured = window.contains(job.get_submit_time())};
    if (!queued.is_measured) {
      const auto elapsed = *window.since - std::min(job.get_start_time(), *window.since);
      if (elapsed >= queued.run_time) continue;
      queued.submit_time = *window.since;
      queued.run_time -= elapsed;
      queued.shape.time_limit -= elapsed;
    }
    set_memory(queued, job);
    if (find_max_reservation(workload.node_types, workload.partitions[queued.shape.partition],
                             queued.shape) < queued.owner_request.reservation) {
      workload.oversized_count += queued.is_measured ? 1 : 0;
      continue;
    }
    queued.repeats_previous = !workload.jobs.empty() &&
                              workload.jobs.back().is_resizable == queued.is_resizable &&
                              is_same_submission(jobs[workload.jobs.back().recorded_index], job);
    workload.jobs.push_back(queued);
  }
  return workload;
}

std::optional<Bytes> find_max_reservation(std::span<const NodeType> node_types,
                                          const Partition& partition, const JobShape& shape) {
  std::optional<Bytes> max_per_node;
  for (const int index : partition) {
    const Bytes usable = node_types[index].usable;
    if (usable <= max_per_node) continue;
    std::int64_t node_count = 0;
    for (const int other_index : partition) {
      const NodeType& type = node_types[other_index];
      if (type.usable >= usable && type.cores.value_or(INT_MAX) >= shape.cores_per_node)
        node_count += type.count;
    }
    if (node_count >= shape.node_count) max_per_node = usable;
  }
  return max_per_node.transform([&](Bytes size) { return size * shape.node_count; });
}

}  // namespace jobfit::simulate
