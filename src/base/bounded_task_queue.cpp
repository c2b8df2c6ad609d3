#include "base/bounded_task_queue.hpp"

#include <pthread.h>

#include <system_error>

namespace jobfit {

void start_detached_thread(std::function<void()> body) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, size_t{512} * 1024);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  const auto entry_point = [](void* argument) -> void* {
    (*std::unique_ptr<std::function<void()>>(static_cast<std::function<void()>*>(argument)))();
    return nullptr;
  };
  pthread_t thread{};
  const int error =
      pthread_create(&thread, &attributes, entry_point, new std::function<void()>(std::move(body)));
  pthread_attr_destroy(&attributes);
  if (error != 0) throw std::system_error(error, std::generic_category(), "cannot start a thread");
}

struct BoundedTaskQueue::SharedState {
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::seconds kRetryDelay{2};
  static constexpr Bytes kTaskOverhead{400};

  struct QueuedTask {
    Task task;
    Clock::time_point ready_time;
  };

  std::list<QueuedTask>::iterator find_task(const std::string& key) {
    if (key.empty()) return tasks.end();
    return std::ranges::find(tasks, key,
                             [](const QueuedTask& entry) -> auto& { return entry.task.key; });
  }

  void add_task(QueuedTask entry) {
    queued_bytes += entry.task.size + kTaskOverhead;
    tasks.push_back(std::move(entry));
    for (; queued_bytes > max_bytes; ++dropped_count) remove_task(tasks.begin());
  }

  Task remove_task(std::list<QueuedTask>::iterator position) {
    Task task = std::move(position->task);
    queued_bytes -= task.size + kTaskOverhead;
    tasks.erase(position);
    return task;
  }

  void run_worker() {
    std::unique_lock lock(mutex);
    while (!is_closed) {
      const auto next = std::ranges::find_if(
          tasks, [time = Clock::now()](auto& entry) { return entry.ready_time <= time; });
      if (next == tasks.end()) {
        changed.wait_until(
            lock, tasks.empty() ? Clock::now() + std::chrono::hours(1) : tasks.front().ready_time);
        continue;
      }
      Task task = remove_task(next);
      is_busy = true;
      lock.unlock();
      const bool succeeded = task.run();
      lock.lock();
      is_busy = false;
      if (!succeeded && find_task(task.key) == tasks.end())
        add_task({std::move(task), Clock::now() + kRetryDelay});
      changed.notify_all();
    }
  }

  Bytes max_bytes;
  std::mutex mutex;
  std::condition_variable changed;
  std::list<QueuedTask> tasks;
  Bytes queued_bytes;
  std::int64_t dropped_count = 0;
  bool is_busy = false;
  bool is_closed = false;
};

BoundedTaskQueue::BoundedTaskQueue(Bytes max_bytes) : state_(std::make_shared<SharedState>()) {
  state_->max_bytes = max_bytes;
  start_detached_thread([state = state_] { state->run_worker(); });
}

BoundedTaskQueue::~BoundedTaskQueue() {
  const std::scoped_lock lock(state_->mutex);
  state_->is_closed = true;
  state_->changed.notify_all();
}

void BoundedTaskQueue::enqueue_task(Task task) {
  const std::scoped_lock lock(state_->mutex);
  if (const auto existing = state_->find_task(task.key); existing != state_->tasks.end())
    state_->remove_task(existing);
  state_->add_task({std::move(task)});
  state_->changed.notify_all();
}

bool BoundedTaskQueue::wait_until_empty(Seconds timeout) {
  std::unique_lock lock(state_->mutex);
  return state_->changed.wait_for(lock, timeout,
                                  [&] { return state_->tasks.empty() && !state_->is_busy; });
}

std::int64_t BoundedTaskQueue::get_dropped_count() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->dropped_count;
}

Bytes BoundedTaskQueue::get_queued_bytes() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->queued_bytes;
}

}  // namespace jobfit
