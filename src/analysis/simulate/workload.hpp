#pragma once

// The input of the queue simulator: a cluster, and jobs in order of submission.

#include <span>

#include "analysis/guard/victim_selection.hpp"
#include "analysis/simulate/recorded_job.hpp"
#include "analysis/sizing/node_sizes.hpp"

namespace jobfit::simulate {

// An index in Workload::jobs. A lower index has a higher priority.
using JobIndex = std::uint32_t;

// The nodes that a queue's jobs may use, as ascending indices of node types.
using Partition = std::vector<int>;

// A job's demand on the scheduler, except for memory.
struct JobShape {
  int partition = 0;
  int node_count = 1;
  int cores_per_node = 1;
  std::chrono::seconds time_limit{1};  // At least the run time.

  bool operator==(const JobShape&) const = default;
};

struct QueueJob {
  Timestamp submit_time;
  std::chrono::seconds run_time{1};
  JobShape shape;
  Bytes required;  // As in predict::Outcome.
  Bytes enforced;
  AttemptRequest owner_request;
  std::uint32_t recorded_index = 0;  // In the jobs given to make_workload.
  bool is_resizable = false;         // Take-over can be evaluated: it has a request and an outcome.
  bool is_retried = true;            // Not after a recorded kill, whose rerun is a job of its own.
  bool is_measured = true;           // Otherwise it was submitted before the time window.
  bool repeats_previous = false;     // See is_same_submission.
};

struct Workload {
  std::vector<NodeType> node_types;  // By ascending memory, which is the order of placement.
  std::vector<Partition> partitions;
  MemoryPolicy guard;
  std::vector<QueueJob> jobs;
  std::int64_t oversized_count = 0;  // Jobs that were left out, because they fit no nodes.
};

// `jobs` are in order of submission, and `nodes` is not empty. An earlier job that had not ended at
// window.since is submitted then, with its remaining run time.
Workload make_workload(std::span<const RecordedJob> jobs, const TimeWindow& window,
                       const NodeSizes& nodes, const MemoryPolicy& guard);

// The largest reservation with which a job of `shape` can start. Absent if it can never start.
std::optional<Bytes> find_max_reservation(std::span<const NodeType> node_types,
                                          const Partition& partition, const JobShape& shape);

}  // namespace jobfit::simulate
