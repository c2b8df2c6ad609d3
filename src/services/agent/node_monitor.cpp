#include "services/agent/node_monitor.hpp"

namespace jobfit {
namespace {

constexpr Seconds kQueryTimeout{15};  // For a job that has ended.
constexpr double kCpuBudget = 0.0015;
constexpr double kUrgentCpuBudget = 0.03;

}  // namespace

NodeMonitor::NodeMonitor(Options options, const Config& config)
    : options_(std::move(options)),
      allocation_cache_(std::make_shared<AllocationCache>(config, options_.has_persistent_cache)),
      proc_(options_.proc) {
  if (auto gpu_options = GpuProbeOptions::from_config(config)) {
    gpu_options->min_interval = Seconds(1);
    gpu_monitor_.emplace(proc_, std::move(*gpu_options));
  }
}

bool NodeMonitor::poll_host(bool is_urgent) {
  const Seconds start = time();
  const std::vector<ProcessClassifier::ClassifiedProcess> new_processes =
      classifier_.classify_new_processes(start);
  for (const ProcessClassifier::ClassifiedProcess& process : new_processes)
    add_process(process, start);
  const bool has_results = poll_queries(start);
  const bool any_ended =
      (is_urgent || start >= next_sample_at_) && sample_due_sets(start, is_urgent);
  if (start - gpus_polled_at_ >= Seconds(0.25)) poll_gpus();
  return !new_processes.empty() || has_results || any_ended;
}

void NodeMonitor::poll_gpus(Seconds timeout) {
  if (!gpu_monitor_) return;
  gpus_polled_at_ = time();
  std::vector<GpuMonitor::Job> jobs;
  for (ProcessSet& set : process_sets_) {
    if (set.gpu_state() == nullptr || set.has_ended()) continue;
    jobs.push_back({*set.gpu_state(), set.sampler().tree(), set.age(gpus_polled_at_),
                    set.metadata().job->gpus > 0,
                    [this, &set](pid_t pid) { return find_process_set(pid) == &set; }});
  }
  gpu_monitor_->poll_jobs(jobs, timeout);
}

void NodeMonitor::add_process(const ProcessClassifier::ClassifiedProcess& process, Seconds time) {
  if (!options_.filter(process.set_id)) return;
  ProcessSet*& set = sets_by_id_[process.set_id];
  if (set == nullptr || set->has_ended()) {
    set = &process_sets_.emplace_back(proc_, classifier_, process, time);
    if (gpu_monitor_ && process.set_id.is_job()) set->enable_gpu_state();
    pending_queries_[set] = {};
    next_sample_at_ = time;
  }
  set->add_process(process);
}

bool NodeMonitor::poll_queries(Seconds time) {
  bool has_results = false;
  for (auto entry = pending_queries_.begin(); entry != pending_queries_.end();) {
    auto& [set, pending] = *entry;
    // An unfinished query with no other reference was dropped from `query_queue_`.
    if (pending.query.use_count() == 1 && !pending.query->is_done) pending.query.reset();
    if (!pending.query && time >= pending.due) enqueue_query(*set, pending);
    if (pending.query && pending.query->is_done) {
      set->apply_query_result(*pending.query);
      has_results = true;
      const auto& allocation = pending.query->allocation;
      if (set->has_owner_mismatch() && set->id().uid != 0) {
        options_.on_warning(fmt("processes of {} claim job {}, which another user owns",
                                pending.query->user_name, set->id().job_id));
      }
      if (allocation) {
        entry = pending_queries_.erase(entry);
        continue;
      }
      if (pending.failure_count == 0) {
        options_.on_warning(fmt("cannot query the reservation of job {}, will retry: {}",
                                set->id().job_id, allocation.error().message));
      }
      pending = {nullptr, time + Seconds(1 << std::min(pending.failure_count, 9)),
                 pending.failure_count + 1, pending.can_use_cache};
    }
    ++entry;
  }
  return has_results;
}

void NodeMonitor::enqueue_query(const ProcessSet& set, PendingQuery& pending) {
  pending.query = std::make_shared<AllocationQuery>(set.id(), pending.can_use_cache);
  query_queue_.enqueue_task({[query = pending.query, cache = allocation_cache_] {
    if (query.use_count() > 1) cache->execute_query(*query);
    return true;
  }});
}

bool NodeMonitor::sample_due_sets(Seconds time, bool is_urgent) {
  const Seconds round_cost = sample_cost_ * static_cast<double>(process_sets_.size());
  const Seconds max_interval =
      is_urgent ? std::clamp(round_cost / kUrgentCpuBudget, Seconds(0.1), Seconds(2))
                : std::clamp(round_cost / kCpuBudget, Seconds(0.25), Seconds(15));
  const Seconds exit_check_interval = std::min(max_interval / 2, Seconds(1));
  const bool should_check_exits = time - exit_checked_at_ >= exit_check_interval;
  if (should_check_exits) exit_checked_at_ = time;
  next_sample_at_ = exit_checked_at_ + exit_check_interval;
  bool any_ended = false;
  for (ProcessSet& set : process_sets_) {
    // A new job is sampled more often, so that a short one also gets a timeline.
    const Seconds interval = std::min(max_interval, set.age(time) / 3);
    next_sample_at_ = std::min(next_sample_at_, time + interval / 2);
    if (set.has_ended() || (time - set.sampled_at() < interval &&
                            !(should_check_exits && set.has_first_process_exited()))) {
      continue;
    }
    const Seconds cpu_start = get_thread_cpu_time();
    set.collect_sample(this->time());
    if (set.exceeds_stale_request()) refresh_allocation(set, kMaxCurrentAllocationAge);
    sample_cost_ += (get_thread_cpu_time() - cpu_start - sample_cost_) /
                    std::max(static_cast<double>(process_sets_.size()), 8.0);
    any_ended |= set.has_ended();
  }
  return any_ended;
}

void NodeMonitor::refresh_allocation(ProcessSet& job, Seconds max_age) {
  if (now() - job.allocation_fetched_at() >= max_age)
    pending_queries_.try_emplace(&job, PendingQuery{.can_use_cache = false});
}

void NodeMonitor::remove_ended_sets(std::function_ref<void(ProcessSet&)> on_removed) {
  const Seconds current_time = time();
  process_sets_.remove_if([&](ProcessSet& set) {
    if (!set.has_ended()) return false;
    const auto pending = pending_queries_.find(&set);
    if (pending != pending_queries_.end() && pending->second.failure_count == 0 &&
        current_time - set.sampled_at() < kQueryTimeout) {
      return false;
    }
    on_removed(set);
    pending_queries_.erase(&set);
    if (const auto entry = sets_by_id_.find(set.id());
        entry != sets_by_id_.end() && entry->second == &set)
      sets_by_id_.erase(entry);
    return true;
  });
}

ProcessSet* NodeMonitor::find_process_set(pid_t pid) {
  const ProcessClassifier::ClassifiedProcess* process = classifier_.find_process(pid);
  const auto found = process != nullptr ? sets_by_id_.find(process->set_id) : sets_by_id_.end();
  return found != sets_by_id_.end() ? found->second : nullptr;
}

void NodeMonitor::wait_for_allocations(Seconds timeout) {
  const Seconds deadline = time() + timeout;
  const auto is_first_attempt = [](const auto& entry) { return entry.second.failure_count == 0; };
  for (poll_host(true);
       std::ranges::any_of(pending_queries_, is_first_attempt) && time() < deadline;
       poll_host(true)) {
    query_queue_.wait_until_empty(Seconds(0.1));
  }
  poll_gpus(Seconds(2));
}

}  // namespace jobfit
