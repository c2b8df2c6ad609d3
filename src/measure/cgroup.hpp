#pragma once

#include <optional>
#include <string_view>

#include "measure/proc_fs.hpp"
#include "model/measurement.hpp"

namespace jobfit {

struct CgroupMemory {
  Bytes anonymous;
  Bytes shmem;
  Bytes swap;
  Bytes cache;
  Bytes kernel;  // Unreclaimable.
};

// The memory cgroup of a process, v1 or v2. Its settings are never modified.
class Cgroup {
 public:
  // Returns the job's cgroup or, outside a job, the nearest ancestor that has a limit.
  static std::optional<Cgroup> find_for_process(ProcFs& proc, pid_t pid);

  // Otherwise the cgroup may contain unrelated processes, such as a whole container.
  bool belongs_to_job() const { return belongs_to_job_; }
  // The lowest limit on the path from the process's leaf cgroup to this one.
  std::optional<Bytes> limit() const { return limit_; }
  bool can_swap() const;

  // Reads the current usage, and updates the peaks.
  CgroupMemory read_memory();
  // Returns the peaks, and the OOM events since this object was constructed.
  CgroupStats read_stats();
  // Like `read_stats`, but since the cgroup was created. For hooks that run at the end of a job.
  CgroupStats read_lifetime_stats();

 private:
  struct OomCounts {
    std::int64_t kills = 0;
    std::int64_t at_limit = 0;
  };

  void find_limit();
  void register_oom_eventfd();
  OomCounts read_oom_counts();

  bool is_v2_ = true;
  bool belongs_to_job_ = false;
  Path leaf_directory_;
  Path directory_;
  std::optional<Bytes> limit_;
  Fd oom_eventfd_;  // v1 only.
  std::int64_t oom_event_count_ = 0;
  OomCounts ooms_at_start_;
  CgroupStats stats_;
};

}  // namespace jobfit
