#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/job_record.hpp"

namespace jobfit {

// A process in the kernel's OOM report.
struct OomProcess {
  std::string name;
  int pid = 0;
  std::optional<std::int64_t> uid;
  std::optional<Bytes> rss;
  std::optional<Bytes> address_space;
};

enum class OomScope {
  host,           // The host ran out of memory.
  cgroup,         // A cgroup reached its limit.
  cpuset,         // The NUMA nodes that the process's cpuset allows were full.
  memory_policy,  // The NUMA nodes that its memory policy binds it to were full.
};
constexpr auto get_enum_names(OomScope) {
  return std::array{"host", "cgroup", "cpuset", "memory_policy"};
}

constexpr bool is_numa_scope(std::optional<OomScope> scope) {
  return scope == OomScope::cpuset || scope == OomScope::memory_policy;
}

// One kill by the kernel's OOM killer.
struct OomKill {
  std::optional<Timestamp> time;
  std::optional<Seconds> uptime;  // The only time in plain dmesg output.
  std::string host;
  std::optional<OomScope> scope;  // Unknown if a log has only an old kernel's last line.
  OomProcess victim;
  std::string invoker;          // The process whose allocation failed; not necessarily the cause.
  std::string cgroup;           // The victim's.
  std::string limiting_cgroup;  // The cgroup that reached its limit: the job's or an ancestor.
  std::string job_id;           // From the victim's cgroup. For Slurm, the raw ID.
  std::optional<Bytes> limit;   // Of the limiting cgroup.
  std::optional<Bytes> host_memory;
  std::vector<OomProcess> other_processes;  // The largest other processes, in descending order.
  Origin origin;
};

}  // namespace jobfit
