#pragma once

#include <thread>

#include "base/config.hpp"
#include "base/time.hpp"

namespace jobfit {

// Bounds the requests to the scheduler, each second and in each pass. A command sends one request
// for each ID that it names.
class RequestLimiter {
 public:
  explicit RequestLimiter(const Config& config)
      : interval_(1 /
                  std::max(config.get<double>("resize.requests_per_second").value_or(20), 0.01)),
        max_count_(static_cast<std::int64_t>(std::clamp(
            config.get<double>("resize.requests_per_pass").value_or(1000), 10.0, 1e9))) {}

  void start_pass() { remaining_count_ = max_count_; }
  std::int64_t remaining_count() const { return std::max<std::int64_t>(remaining_count_, 0); }
  void reserve_requests(std::int64_t count) { remaining_count_ -= count; }

  // Call with each command. Blocks while the requests so far are over a second ahead of the rate.
  void wait_for_rate(std::int64_t count) {
    const Clock::time_point time = Clock::now();
    std::this_thread::sleep_until(next_time_ - std::chrono::seconds(1));
    next_time_ = std::max(next_time_, time) + round<Clock::duration>(interval_ * count);
  }

 private:
  using Clock = std::chrono::steady_clock;
  Seconds interval_;
  std::int64_t max_count_;
  std::int64_t remaining_count_ = 0;
  Clock::time_point next_time_;
};

}  // namespace jobfit
