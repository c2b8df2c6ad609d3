#pragma once

// Starts waiting jobs in order of submission, with EASY backfill: the first blocked job of each
// partition has a reservation, and a later job starts early only if it cannot delay that one.

#include <deque>
#include <functional>

#include "analysis/simulate/node_pool.hpp"
#include "analysis/simulate/request_sizer.hpp"

namespace jobfit::simulate {

// A job's share of `total` on each of its nodes, rounded up.
inline Bytes divide_among_nodes(Bytes total, const JobShape& shape) {
  return Bytes((total.count() + shape.node_count - 1) / shape.node_count);
}

class BackfillScheduler {
 public:
  // Receives a started attempt and its allocation ID. It must not call the scheduler.
  using StartCallback = std::function_ref<void(const Attempt&, int)>;

  // The arguments must outlive the scheduler. `node_types` replaces those of `workload`.
  BackfillScheduler(const Workload& workload, std::span<const NodeType> node_types, NodePool& pool,
                    RequestSizer& sizer);

  // Call in order of `job`. Returns false if the job can never start on these nodes.
  bool submit_job(JobIndex job, Timestamp now);

  // The job keeps its priority. The reservation in `sizing` must fit the nodes.
  void requeue_job(const Attempt& killed, const JobSizing& sizing);

  std::optional<Bytes> get_max_reservation(JobIndex job) const;

  // Call after the submissions and releases at `now`.
  void start_jobs(Timestamp now, StartCallback on_start);

  // Both count only measured jobs. The second counts the partitions whose first job could start if
  // it needed no memory.
  std::int64_t get_waiting_count() const { return waiting_count_; }
  std::int64_t count_waiting_for_memory(Timestamp now);

 private:
  // Consecutive jobs with the same placement, such as an array. Each is examined once in a pass, so
  // the cost of a pass does not depend on the size of an array.
  struct Batch {
    Placement placement;            // Of its first job.
    std::int64_t failed_pass = -1;  // The last pass in which that job could not start.
    Timestamp sizing_time;
    std::uint32_t job_count = 1;
    int attempt_number = 0;
    Timestamp requeue_time;
    JobSizing sizing;
  };

  struct PartitionQueue {
    std::deque<Batch> batches;  // By priority.
    std::int64_t waiting_count = 0;
    std::optional<NodeReservation> reservation;
    std::int64_t passes_since_reservation = 0;
  };

  Batch make_batch(JobIndex job, JobSizing sizing, Timestamp now) const;
  void add_waiting_count(JobIndex job, int count);
  bool resize_batch(Batch& batch, Timestamp now);
  bool is_resize_due(const Batch& batch, Timestamp now) const;
  bool has_current_failure(const Batch& batch) const {
    return batch.failed_pass >= last_changed_pass_;
  }
  bool is_still_blocked(const Batch& batch, Timestamp now) const {
    return has_current_failure(batch) && !pool_.may_fit_changed_node(batch.placement, now);
  }
  bool find_nodes(Batch& batch, Timestamp now);
  bool try_start_job(PartitionQueue& queue, size_t index, Timestamp now, StartCallback on_start);
  void update_reservation(PartitionQueue& queue);
  void backfill_jobs(PartitionQueue& queue, Timestamp now, StartCallback on_start);

  const Workload& workload_;
  std::span<const NodeType> node_types_;
  NodePool& pool_;
  RequestSizer& sizer_;
  bool resizes_waiting_jobs_;
  std::vector<PartitionQueue> queues_;
  std::vector<PartitionQueue*> active_queues_;  // Scratch space of start_jobs.
  std::vector<int> found_nodes_;
  std::int64_t waiting_count_ = 0;
  std::int64_t pass_ = 0;
  std::int64_t last_changed_pass_ = 0;  // The last earlier pass in which a node had changed.
};

}  // namespace jobfit::simulate
