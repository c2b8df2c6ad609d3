#include "base/parallel_map.hpp"

#include <sched.h>

#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>
#include <variant>

namespace jobfit {
namespace {

constexpr int kMaxWorkerCount = 4;  // Login nodes are shared.
constexpr size_t kPendingTasksPerWorker = 4;

class OrderedTaskQueue {
 public:
  using Task = std::function_ref<Continuation(size_t, size_t)>;

  OrderedTaskQueue(size_t task_count, size_t worker_count, Task run_task)
      : task_count_(task_count),
        run_task_(run_task),
        continuations_(worker_count * kPendingTasksPerWorker) {}

  void run_worker(const std::stop_token& stop, size_t worker_index) {
    std::unique_lock lock(mutex_);
    while (changed_.wait(lock, stop, [&] { return can_start_task(); }) && !stop.stop_requested())
      run_next_task(lock, worker_index);
  }

  // Runs tasks too, as worker 0, while the next continuation is not ready.
  void run_continuations() {
    std::unique_lock lock(mutex_);
    while (consumed_count_ < task_count_) {
      if (Continuation next = std::exchange(get_slot(consumed_count_), nullptr)) {
        ++consumed_count_;
        lock.unlock();
        changed_.notify_all();
        std::exchange(next, nullptr)();
        lock.lock();
      } else if (can_start_task()) {
        run_next_task(lock, 0);
      } else {
        changed_.wait(lock);
      }
    }
  }

 private:
  Continuation& get_slot(size_t task_index) {
    return continuations_[task_index % continuations_.size()];
  }

  bool can_start_task() const {
    return started_count_ < std::min(task_count_, consumed_count_ + continuations_.size());
  }

  void run_next_task(std::unique_lock<std::mutex>& lock, size_t worker_index) {
    const size_t task_index = started_count_++;
    lock.unlock();
    Continuation continuation = run_task_(task_index, worker_index);
    lock.lock();
    get_slot(task_index) = std::move(continuation);
    changed_.notify_all();
  }

  size_t task_count_;
  Task run_task_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::vector<Continuation> continuations_;  // A ring buffer. An unfinished task's entry is empty.
  size_t started_count_ = 0;
  size_t consumed_count_ = 0;
};

}  // namespace

size_t get_worker_count() {
  static const size_t count = [] {
    cpu_set_t cpus;
    if (sched_getaffinity(0, sizeof cpus, &cpus) != 0) return kMaxWorkerCount;
    return std::clamp(CPU_COUNT(&cpus), 1, kMaxWorkerCount);
  }();
  return count;
}

void run_ordered_tasks(size_t task_count, size_t worker_count, OrderedTaskQueue::Task run_task) {
  OrderedTaskQueue queue(task_count, worker_count, run_task);
  std::vector<std::jthread> threads;
  for (size_t index = 1; index < std::min(worker_count, task_count); ++index) {
    try {
      threads.emplace_back(
          [&, index](const std::stop_token& stop) { queue.run_worker(stop, index); });
    } catch (const std::system_error&) {
      break;  // At RLIMIT_NPROC or RLIMIT_AS, the existing threads do all the work.
    }
  }
  queue.run_continuations();
}

void for_each_in_parallel(size_t count, size_t batch_size, std::function_ref<void(size_t)> visit) {
  const auto map = [&](size_t index, size_t /*worker_index*/) {
    visit(index);
    return std::monostate();
  };
  map_in_parallel(count, batch_size, map, [](size_t /*index*/, std::monostate) {});
}

}  // namespace jobfit
