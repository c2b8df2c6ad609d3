#pragma once

#include <functional>
#include <future>
#include <mutex>

#include "base/time.hpp"

namespace jobfit {

// Shares the result of a slow query among threads. The query runs in the background, only on
// demand, and at most once at a time. Thread-safe.
template <class Value>
class PolledValue {
 public:
  using Clock = std::chrono::steady_clock;

  // A value is refreshed once it is older than `interval`, and is not returned after `max_age`.
  PolledValue(std::function<Value()> query, Seconds interval, Seconds max_age)
      : query_(std::move(query)), interval_(interval), max_age_(max_age) {}

  // Waits until `deadline` only if there is no usable value. Null if there is still none. A value
  // that `is_current` accepts is not refreshed, whatever its age.
  std::shared_ptr<const Value> get_value(Clock::time_point deadline,
                                         const std::function<bool(const Value&)>& is_current = {}) {
    std::unique_lock lock(mutex_);
    if (running_.valid() && running_.wait_for(Seconds()) == std::future_status::ready)
      latest_ = std::exchange(running_, {}).get();
    const Seconds age = latest_.value ? Clock::now() - latest_.time : Seconds::max();
    if (!running_.valid() && age >= interval_ &&
        !(is_current && latest_.value && is_current(*latest_.value))) {
      running_ = std::async(std::launch::async, [this] {
        return Sample{std::make_shared<const Value>(query_()), Clock::now()};
      });
    }
    if (age < max_age_) return latest_.value;
    const std::shared_future<Sample> running = running_;
    lock.unlock();
    return running.wait_until(deadline) == std::future_status::ready ? running.get().value
                                                                     : nullptr;
  }

 private:
  struct Sample {
    std::shared_ptr<const Value> value;
    Clock::time_point time;  // When the query ended.
  };

  std::function<Value()> query_;
  Seconds interval_;
  Seconds max_age_;
  std::mutex mutex_;
  Sample latest_;
  std::shared_future<Sample> running_;  // Last, because its destructor waits for `query_`.
};

}  // namespace jobfit
