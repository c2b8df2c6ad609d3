#pragma once

#include <optional>
#include <vector>

#include "base/file.hpp"

namespace jobfit {

struct OomKillEvent {
  pid_t pid = 0;
  bool at_cgroup_limit = false;  // Otherwise a global OOM.
};

std::optional<OomKillEvent> parse_oom_kill_event(std::string_view message);

// Reads from /dev/kmsg the OOM kills that occur after construction. The log outlives a job's
// cgroup, and also covers jobs without one. Reports no events without read permission.
class OomKillMonitor {
 public:
  OomKillMonitor();

  std::vector<OomKillEvent> read_events();

 private:
  Fd kmsg_;
};

}  // namespace jobfit
