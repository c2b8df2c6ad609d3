#pragma once

#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "model/oom_kill.hpp"

namespace jobfit {

// Finds the jobs that shared a host. The jobs must outlive the index.
class NeighborIndex {
 public:
  explicit NeighborIndex(std::span<const JobAttempt* const> jobs);

  // The other jobs that were running with the same `hosts` when `job` ended.
  std::vector<const JobAttempt*> find_neighbors(const JobAttempt& job) const;

 private:
  struct Entry {
    Timestamp end;
    const JobAttempt* job;
  };

  std::unordered_map<std::string_view, std::vector<Entry>> entries_by_host_;  // Sorted by end.
};

// The kill that names the job's cgroup or, failing that, one on its host at its end time.
const OomKill* find_oom_kill(const JobRecord& record, std::span<const OomKill> kills);

// Makes a record for the victim of `kill`, for use when its job has no other record.
JobRecord make_victim_record(const OomKill& kill);

}  // namespace jobfit
