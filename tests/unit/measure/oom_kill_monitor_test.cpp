#include "measure/oom_kill_monitor.hpp"

#include <gmock/gmock.h>

namespace jobfit {
namespace {

TEST(OomKillMonitor, ParsesEachPrefixOfKillMessage) {
  for (const std::string prefix : {"Out of memory", "Out of memory (oom_kill_allocating_task)",
                                   "Memory cgroup out of memory"}) {
    const auto event = parse_oom_kill_event(prefix + ": Killed process 12 (a) total-vm:9kB");
    EXPECT_EQ(event.value().pid, 12) << prefix;
    EXPECT_EQ(event.value().at_cgroup_limit, prefix.starts_with("Memory cgroup")) << prefix;
  }
  EXPECT_FALSE(parse_oom_kill_event("Out of memory and no killable processes..."));
}

}  // namespace
}  // namespace jobfit
