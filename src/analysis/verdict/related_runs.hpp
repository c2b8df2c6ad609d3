#pragma once

#include <unordered_map>
#include <vector>

#include "model/job_record.hpp"

namespace jobfit {

// Runs further apart than this are not evidence about each other.
inline constexpr std::chrono::days kRelatedRunWindow{90};

// Summarises the other runs of a job, which are evidence of whether its kill was a miscount.
// Related runs have the same user and name and a compatible cluster, account and group, so whoever
// may see one of them may see the others.
class RelatedRunIndex {
 public:
  // An attempt that is added twice counts once.
  void add_job(const JobAttempt& job);

  // Sets completed_rerun_count and completed_rerun_peak from the 20 related runs that are nearest
  // in time to `record`.
  void annotate_record(JobRecord& record);

 private:
  // Compact, because a log may have millions of runs.
  struct Run {
    Timestamp time;  // The epoch if unknown.
    std::optional<Bytes> reserved;
    std::optional<Bytes> completed_peak;
    std::array<std::uint32_t, 3> scope_hashes;  // 0 is unknown.
    std::uint32_t id_hash;
    bool is_killed;
  };

  struct RunList {
    std::vector<Run> runs;
    bool is_sorted = false;
  };

  static Run make_run(const JobAttempt& job);
  static std::vector<const Run*> find_nearest_runs(std::span<const Run> sorted_runs,
                                                   const Run& target);

  std::unordered_map<std::string, RunList> runs_by_user_and_name_;
};

}  // namespace jobfit
