#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <string>

#include "base/bytes.hpp"
#include "base/time.hpp"

namespace jobfit {

// Starts a detached thread with a 512 KiB stack.
void start_detached_thread(std::function<void()> body);

// Runs blocking tasks, such as writes to a shared file system, on one worker thread. `enqueue_task`
// never blocks on a task, and drops the oldest tasks when the queued bytes exceed `max_bytes`.
class BoundedTaskQueue {
 public:
  struct Task {
    std::function<bool()> run;  // Returns false to be retried later.
    Bytes size;                 // Counts towards `max_bytes`.
    std::string key;            // If not empty, replaces a queued task with the same key.
  };

  explicit BoundedTaskQueue(Bytes max_bytes);
  BoundedTaskQueue(const BoundedTaskQueue&) = delete;
  BoundedTaskQueue& operator=(const BoundedTaskQueue&) = delete;
  ~BoundedTaskQueue();

  void enqueue_task(Task task);
  // Returns whether every task finished within `timeout`.
  bool wait_until_empty(Seconds timeout);

  std::int64_t get_dropped_count() const;
  Bytes get_queued_bytes() const;

 private:
  struct SharedState;
  std::shared_ptr<SharedState> state_;  // The worker thread may outlive this object.
};

}  // namespace jobfit
