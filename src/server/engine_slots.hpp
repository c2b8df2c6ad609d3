#pragma once

#include <chrono>
#include <condition_variable>
#include <list>
#include <map>
#include <mutex>
#include <string>

namespace jobfit::server {

// Limits the number of concurrent queries. A free slot goes to the route that holds the fewest, so
// that slow routes cannot delay quick ones, and then to the oldest request. Thread-safe.
class EngineSlots {
 public:
  explicit EngineSlots(int slot_count) : free_count_(slot_count) {}

  // Returns false if no slot was free before `deadline`.
  bool acquire(const std::string& route, std::chrono::steady_clock::time_point deadline);
  void release(const std::string& route);

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  int free_count_;
  std::map<std::string, int> held_counts_;  // By route.
  std::list<std::string> waiters_;          // Their routes, oldest first.
};

}  // namespace jobfit::server
