#pragma once

#include <set>
#include <string>
#include <string_view>

#include "model/job_attempt.hpp"

namespace jobfit {

// Collects a job's unique hosts from a list with one entry for each slot or group of slots.
class HostList {
 public:
  void add_host(std::string_view host, int slot_count);

  bool empty() const { return host_count_ == 0; }

  // Sets the hosts, nodes and cores of `job`, unless the list is empty.
  void move_to(JobAttempt& job);

 private:
  std::string names_;
  size_t last_name_offset_ = 0;              // An offset in `names_`.
  std::set<std::string, std::less<>> seen_;  // Used only for long lists.
  int host_count_ = 0;
  std::int64_t slot_count_ = 0;
};

// Clamps `count`, so that corrupt input cannot overflow a sum of counts.
constexpr int clamp_count(std::int64_t count) {
  return static_cast<int>(std::clamp<std::int64_t>(count, 0, 100'000'000));
}

}  // namespace jobfit
