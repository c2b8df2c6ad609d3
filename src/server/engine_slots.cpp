#include "server/engine_slots.hpp"

#include <algorithm>

namespace jobfit::server {

bool EngineSlots::acquire(const std::string& route,
                          std::chrono::steady_clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  const auto waiter = waiters_.insert(waiters_.end(), route);
  const auto get_held_count = [&](const std::string& other) { return held_counts_[other]; };
  const bool is_acquired = changed_.wait_until(lock, deadline, [&] {
    return free_count_ > 0 && std::ranges::min_element(waiters_, {}, get_held_count) == waiter;
  });
  waiters_.erase(waiter);
  if (is_acquired) {
    --free_count_;
    ++held_counts_[route];
  }
  changed_.notify_all();
  return is_acquired;
}

void EngineSlots::release(const std::string& route) {
  const std::scoped_lock lock(mutex_);
  ++free_count_;
  --held_counts_[route];
  changed_.notify_all();
}

}  // namespace jobfit::server
