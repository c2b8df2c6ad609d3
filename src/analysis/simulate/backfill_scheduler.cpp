#include "analysis/simulate/backfill_scheduler.hpp"

namespace jobfit::simulate {
namespace {

// Backfill examines this many batches of each partition, like Slurm's bf_max_job_test.
constexpr size_t kBackfillDepth = 200;

// A reservation is recomputed when the passes since the last time have amortized its cost.
constexpr std::int64_t kReservationCostPerPass = 32;

constexpr std::chrono::seconds kMinResizeInterval{60};

}  // namespace

BackfillScheduler::BackfillScheduler(const Workload& workload, std::span<const NodeType> node_types,
                                     NodePool& pool, RequestSizer& sizer)
    : workload_(workload),
      node_types_(node_types),
      pool_(pool),
      sizer_(sizer),
      resizes_waiting_jobs_(sizer.resizes_waiting_jobs()),
      queues_(workload.partitions.size()) {}

std::optional<Bytes> BackfillScheduler::get_max_reservation(JobIndex job) const {
  const JobShape& shape = workload_.jobs[job].shape;
  return find_max_reservation(node_types_, workload_.partitions[shape.partition], shape);
}

BackfillScheduler::Batch BackfillScheduler::make_batch(JobIndex job, JobSizing sizing,
                                                       Timestamp now) const {
  const QueueJob& queued = workload_.jobs[job];
  AttemptRequest& request = sizing.request;
  if (request.reservation > queued.owner_request.reservation) {
    // No increase may keep a job from starting.
    const Bytes capped = std::clamp(get_max_reservation(job).value_or(Bytes()),
                                    queued.owner_request.reservation, request.reservation);
    request = {capped, request.limit == request.reservation ? capped : request.limit};
  }
  return {.placement = {queued.shape, divide_among_nodes(request.reservation, queued.shape), job},
          .sizing_time = now,
          .sizing = sizing};
}

void BackfillScheduler::add_waiting_count(JobIndex job, int count) {
  if (!workload_.jobs[job].is_measured) return;
  queues_[workload_.jobs[job].shape.partition].waiting_count += count;
  waiting_count_ += count;
}

bool BackfillScheduler::submit_job(JobIndex job, Timestamp now) {
  const QueueJob& queued = workload_.jobs[job];
  if (get_max_reservation(job) < queued.owner_request.reservation) return false;
  add_waiting_count(job, 1);
  const Batch batch = make_batch(job, sizer_.size_job(job, now), now);
  auto& batches = queues_[queued.shape.partition].batches;
  if (!batches.empty()) {
    Batch& last = batches.back();
    const bool is_equivalent =
        resizes_waiting_jobs_ ? queued.repeats_previous : last.sizing == batch.sizing;
    if (is_equivalent && last.attempt_number == 0 && last.placement.job + last.job_count == job &&
        last.placement.shape == queued.shape) {
      ++last.job_count;
      return true;
    }
  }
  batches.push_back(batch);
  return true;
}

void BackfillScheduler::requeue_job(const Attempt& killed, const JobSizing& sizing) {
  Batch batch = make_batch(killed.job, sizing, killed.end_time);
  batch.attempt_number = killed.number + 1;
  batch.requeue_time = killed.end_time;
  add_waiting_count(killed.job, 1);
  auto& batches = queues_[batch.placement.shape.partition].batches;
  const auto get_job = [](const Batch& other) { return other.placement.job; };
  batches.insert(std::ranges::upper_bound(batches, killed.job, {}, get_job), batch);
}

// Returns whether the reservation has changed.
bool BackfillScheduler::resize_batch(Batch& batch, Timestamp now) {
  const JobIndex job = batch.placement.job;
  if (batch.attempt_number > 0 || !sizer_.is_outdated(job, batch.sizing_time, now)) return false;
  const Batch resized = make_batch(job, sizer_.size_job(job, now), now);
  batch.sizing_time = now;
  batch.sizing = resized.sizing;
  if (resized.placement.memory_per_node == batch.placement.memory_per_node) return false;
  batch.placement = resized.placement;
  batch.failed_pass = -1;
  return true;
}

// The interval doubles, so the number of predictions for a job is logarithmic in its delay.
bool BackfillScheduler::is_resize_due(const Batch& batch, Timestamp now) const {
  if (!resizes_waiting_jobs_) return false;
  const auto previous_delay = batch.sizing_time - workload_.jobs[batch.placement.job].submit_time;
  return now - batch.sizing_time >= std::max(kMinResizeInterval, previous_delay);
}

bool BackfillScheduler::find_nodes(Batch& batch, Timestamp now) {
  if (is_resize_due(batch, now)) resize_batch(batch, now);
  if (is_still_blocked(batch, now)) return false;
  if (!pool_.find_nodes(batch.placement, now, found_nodes_)) return false;
  return !resizes_waiting_jobs_ || !resize_batch(batch, now) ||
         pool_.find_nodes(batch.placement, now, found_nodes_);
}

// Tries the first job of the batch at `index`, and removes that batch if it becomes empty.
bool BackfillScheduler::try_start_job(PartitionQueue& queue, size_t index, Timestamp now,
                                      StartCallback on_start) {
  Batch& batch = queue.batches[index];
  if (!find_nodes(batch, now)) {
    batch.failed_pass = pass_;
    return false;
  }
  const JobIndex job = batch.placement.job;
  if (queue.reservation && queue.reservation->job == job)
    pool_.cancel_reservation(*std::exchange(queue.reservation, std::nullopt));
  add_waiting_count(job, -1);
  on_start({.job = job,
            .number = batch.attempt_number,
            .queued_time =
                batch.attempt_number == 0 ? workload_.jobs[job].submit_time : batch.requeue_time,
            .start_time = now,
            .sizing = batch.sizing},
           pool_.allocate_nodes(batch.placement, now, found_nodes_));
  ++batch.placement.job;
  batch.failed_pass = -1;
  if (--batch.job_count == 0)
    queue.batches.erase(queue.batches.begin() + static_cast<std::ptrdiff_t>(index));
  return true;
}

void BackfillScheduler::update_reservation(PartitionQueue& queue) {
  const Placement& placement = queue.batches.front().placement;
  if (queue.reservation && queue.reservation->job == placement.job) {
    if (!pool_.has_changes()) return;
    if (++queue.passes_since_reservation * kReservationCostPerPass < queue.reservation->cost)
      return;
  }
  if (queue.reservation) pool_.cancel_reservation(*queue.reservation);
  queue.reservation = pool_.reserve_nodes(placement);
  queue.passes_since_reservation = 0;
}

void BackfillScheduler::backfill_jobs(PartitionQueue& queue, Timestamp now,
                                      StartCallback on_start) {
  const auto get_end_index = [&] { return std::min(queue.batches.size(), kBackfillDepth); };
  size_t index = 1;
  if (!pool_.has_changes()) {
    // Only the batches that have just come within the depth can start.
    index = get_end_index();
    while (index > 1 && !has_current_failure(queue.batches[index - 1])) --index;
  }
  while (index < get_end_index()) {
    // Hot path: most batches still cannot start.
    auto batch = queue.batches.begin() + static_cast<std::ptrdiff_t>(index);
    const size_t end_index = get_end_index();
    for (; index < end_index && !is_resize_due(*batch, now) && is_still_blocked(*batch, now);
         ++index, ++batch) {
      batch->failed_pass = pass_;
    }
    if (index < end_index && !try_start_job(queue, index, now, on_start)) ++index;
  }
}

void BackfillScheduler::start_jobs(Timestamp now, StartCallback on_start) {
  ++pass_;
  active_queues_.clear();
  for (PartitionQueue& queue : queues_) {
    if (!queue.batches.empty()) active_queues_.push_back(&queue);
  }
  // The queues before `unblocked` have a first job that cannot start, and are in priority order.
  for (auto unblocked = active_queues_.begin(); unblocked != active_queues_.end();) {
    const auto get_first_job = [](const PartitionQueue* queue) {
      return queue->batches.front().placement.job;
    };
    std::iter_swap(unblocked,
                   std::ranges::min_element(unblocked, active_queues_.end(), {}, get_first_job));
    PartitionQueue& queue = **unblocked;
    if (!try_start_job(queue, 0, now, on_start)) {
      update_reservation(queue);
      ++unblocked;
    } else if (queue.batches.empty()) {
      unblocked = active_queues_.erase(unblocked);
    }
  }
  for (PartitionQueue* queue : active_queues_) backfill_jobs(*queue, now, on_start);
  if (pool_.has_changes()) last_changed_pass_ = pass_;
  pool_.clear_changes();
}

std::int64_t BackfillScheduler::count_waiting_for_memory(Timestamp now) {
  std::int64_t count = 0;
  for (const PartitionQueue& queue : queues_) {
    if (queue.waiting_count == 0) continue;
    Placement placement = queue.batches.front().placement;
    placement.memory_per_node = Bytes();
    if (pool_.find_nodes(placement, now, found_nodes_)) count += queue.waiting_count;
  }
  return count;
}

}  // namespace jobfit::simulate
