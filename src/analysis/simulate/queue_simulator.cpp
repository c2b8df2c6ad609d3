#include "analysis/simulate/queue_simulator.hpp"

#include <queue>

#include "analysis/simulate/backfill_scheduler.hpp"

namespace jobfit::simulate {
namespace {

// At one time, attempts end before others grow.
enum class EventKind { end, growth };

struct Event {
  Timestamp time;
  EventKind kind{};
  std::int64_t serial_number = 0;  // Of the attempt, whose allocation ID may have been reused.
  int allocation_id = 0;

  auto operator<=>(const Event&) const = default;
};

struct RunningAttempt {
  Attempt attempt;
  std::int64_t serial_number = 0;  // 0 once it has ended.
  Bytes reserved_per_node;
  Bytes used_per_node;
};

struct NodeUsage {
  Bytes used;
  int overuser_count = 0;  // Attempts that are above their reservations.
  std::vector<int> allocation_ids;
};

class QueueSimulator {
 public:
  QueueSimulator(const Workload& workload, RequestSizer& sizer, const SimulationOptions& options)
      : workload_(workload),
        sizer_(sizer),
        options_(options),
        node_types_(options.node_types.empty() ? workload.node_types : options.node_types),
        pool_(node_types_, workload.partitions),
        scheduler_(workload, node_types_, pool_, sizer),
        node_usages_(pool_.size()) {}

  std::optional<QueueDelay> run_events() {
    const auto& jobs = workload_.jobs;
    QueueDelay delay;
    std::int64_t memory_waiting_count = 0;
    for (JobIndex next_job = 0; next_job < jobs.size() || !events_.empty();) {
      const Timestamp time =
          std::min(next_job < jobs.size() ? jobs[next_job].submit_time : Timestamp::max(),
                   events_.empty() ? Timestamp::max() : events_.top().time);
      const Seconds elapsed = time - std::exchange(now_, time);
      delay.total += elapsed * scheduler_.get_waiting_count();
      delay.for_memory += elapsed * memory_waiting_count;
      if (options_.max_total_delay && delay.total > *options_.max_total_delay) return std::nullopt;

      for (; !events_.empty() && events_.top().time == now_; events_.pop())
        apply_event(events_.top());
      for (; next_job < jobs.size() && jobs[next_job].submit_time == now_; ++next_job) {
        if (!scheduler_.submit_job(next_job, now_)) return std::nullopt;
      }
      run_guards();
      const auto on_start = [&](const Attempt& attempt, int id) { start_attempt(attempt, id); };
      do {
        scheduler_.start_jobs(now_, on_start);
      } while (run_guards());
      if (!options_.max_total_delay)
        memory_waiting_count = scheduler_.count_waiting_for_memory(now_);
    }
    return delay;
  }

 private:
  // An attempt uses at most its reservation in the first half of its run, and its peak in the
  // second half.
  void start_attempt(const Attempt& attempt, int allocation_id) {
    const QueueJob& job = workload_.jobs[attempt.job];
    const AttemptRequest& request = attempt.sizing.request;
    if (allocation_id == std::ssize(running_)) running_.emplace_back();
    running_[allocation_id] = {attempt, ++last_serial_number_,
                               divide_among_nodes(request.reservation, job.shape)};
    for (const int node : pool_.get_nodes(allocation_id))
      node_usages_[node].allocation_ids.push_back(allocation_id);
    set_usage(allocation_id, std::min(job.required, request.reservation));
    events_.push({now_ + job.run_time, EventKind::end, last_serial_number_, allocation_id});
    if (std::min(job.required, request.limit) > request.reservation) {
      events_.push({now_ + (job.run_time + std::chrono::seconds(1)) / 2, EventKind::growth,
                    last_serial_number_, allocation_id});
    }
    sizer_.on_attempt_start(attempt);
  }

  void set_usage(int allocation_id, Bytes total) {
    RunningAttempt& running = running_[allocation_id];
    const Bytes used = divide_among_nodes(total, workload_.jobs[running.attempt.job].shape);
    const Bytes previous = std::exchange(running.used_per_node, used);
    for (const int node : pool_.get_nodes(allocation_id)) {
      NodeUsage& usage = node_usages_[node];
      usage.used += used - previous;
      usage.overuser_count +=
          int{used > running.reserved_per_node} - int{previous > running.reserved_per_node};
      if (used > previous && usage.overuser_count > 0) grown_nodes_.push_back(node);
    }
  }

  void apply_event(const Event& event) {
    const RunningAttempt& running = running_[event.allocation_id];
    if (running.serial_number != event.serial_number) return;
    const QueueJob& job = workload_.jobs[running.attempt.job];
    const Bytes limit = running.attempt.sizing.request.limit;
    if (event.kind == EventKind::growth) {
      set_usage(event.allocation_id, std::min(job.required, limit));
    } else {
      end_attempt(event.allocation_id,
                  job.enforced > limit ? AttemptResult::limit_kill : AttemptResult::finished);
    }
  }

  void end_attempt(int allocation_id, AttemptResult result) {
    RunningAttempt& running = running_[allocation_id];
    running.serial_number = 0;
    running.attempt.end_time = now_;
    running.attempt.result = result;
    set_usage(allocation_id, Bytes());
    for (const int node : pool_.get_nodes(allocation_id))
      std::erase(node_usages_[node].allocation_ids, allocation_id);
    sizer_.on_attempt_end(running.attempt);
    if (options_.on_attempt) options_.on_attempt(running.attempt, pool_.get_nodes(allocation_id));
    pool_.release_nodes(allocation_id);
    if (const auto request = compute_next_request(running.attempt))
      scheduler_.requeue_job(running.attempt, {*request, running.attempt.sizing.retry_limits});
  }

  // Absent if the job is finished, or if no node can give it more.
  std::optional<AttemptRequest> compute_next_request(const Attempt& attempt) const {
    if (attempt.result == AttemptResult::finished) return std::nullopt;
    const QueueJob& job = workload_.jobs[attempt.job];
    const AttemptRequest& previous = attempt.sizing.request;
    const Bytes max_reservation = *scheduler_.get_max_reservation(attempt.job);
    if (attempt.result == AttemptResult::limit_kill) {
      const Bytes limit = std::min(attempt.sizing.get_retry_limit(previous.limit), max_reservation);
      if (!job.is_retried || limit <= previous.limit) return std::nullopt;
      return AttemptRequest{limit, limit};
    }
    if (previous.reservation < job.owner_request.reservation) return job.owner_request;
    const Bytes reservation = std::min(previous.limit, max_reservation);
    if (reservation <= previous.reservation) return std::nullopt;
    return AttemptRequest{reservation, previous.limit};
  }

  // Returns whether an attempt was ended.
  bool run_guards() {
    bool has_victim = false;
    for (const int node : grown_nodes_) {
      while (const auto victim_id = select_victim(node)) {
        end_attempt(*victim_id, AttemptResult::guard_kill);
        has_victim = true;
      }
    }
    grown_nodes_.clear();
    return has_victim;
  }

  // Returns an allocation ID.
  std::optional<int> select_victim(int node) const {
    const NodeUsage& usage = node_usages_[node];
    const Bytes total = std::max(pool_.get_type(node).memory, pool_.get_type(node).usable);
    HostSnapshot host{.memory = {.total = total, .available = clamp_to_zero(total - usage.used)}};
    const bool is_short =
        classify_pressure(host.memory, workload_.guard) >= PressureLevel::shortage;
    if (usage.overuser_count == 0 ||
        (!is_short && usage.used <= total && !workload_.guard.limit_percent))
      return std::nullopt;
    for (const int id : usage.allocation_ids) {
      const RunningAttempt& running = running_[id];
      const QueueJob& job = workload_.jobs[running.attempt.job];
      const Bytes requested = divide_among_nodes(job.owner_request.reservation, job.shape);
      const bool is_limit_kept =
          running.reserved_per_node < requested &&
          running.attempt.sizing.request.limit >= job.owner_request.reservation;
      host.jobs.push_back({.required = running.used_per_node,
                           .reserved = running.reserved_per_node,
                           .kept_limit = is_limit_kept ? std::optional(requested) : std::nullopt});
    }
    if (const auto victim = select_memory_victim(host, workload_.guard))
      return usage.allocation_ids[victim->index];
    if (usage.used <= total) return std::nullopt;
    // The guard has left the shortage to the kernel, whose ranking it sets.
    const auto victim = std::ranges::max_element(host.jobs, {}, &JobHostUsage::get_excess);
    return usage.allocation_ids[victim - host.jobs.begin()];
  }

  const Workload& workload_;
  RequestSizer& sizer_;
  const SimulationOptions& options_;
  std::span<const NodeType> node_types_;
  NodePool pool_;
  BackfillScheduler scheduler_;
  std::vector<NodeUsage> node_usages_;
  std::vector<RunningAttempt> running_;  // By allocation ID.
  std::priority_queue<Event, std::vector<Event>, std::greater<>> events_;
  std::vector<int> grown_nodes_;
  Timestamp now_;
  std::int64_t last_serial_number_ = 0;
};

}  // namespace

std::optional<QueueDelay> simulate_queue(const Workload& workload, RequestSizer& sizer,
                                         const SimulationOptions& options) {
  return QueueSimulator(workload, sizer, options).run_events();
}

}  // namespace jobfit::simulate
