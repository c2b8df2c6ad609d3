#pragma once

#include <map>

#include "base/bounded_task_queue.hpp"
#include "services/agent/process_set.hpp"

namespace jobfit {

// Raises the oom_score_adj of a job's processes, and later restores each one's own value. It never
// lowers a value that the user or the scheduler set.
class OomScoreAdjuster {
 public:
  // `state_file` lists the raised values, so that they are also restored after a crash.
  OomScoreAdjuster(ProcFs& proc, Path state_file);

  // An `adjustment` of 0 restores the original values.
  void adjust_job(const std::shared_ptr<const JobView>& job, int adjustment);
  void remove_job(std::int64_t serial);
  void flush_state(Seconds timeout) { save_queue_.wait_until_empty(timeout); }

 private:
  struct Change {
    int original = 0;
    int written = 0;

    bool operator==(const Change&) const = default;
  };
  using Changes = std::map<ProcessId, Change>;
  struct JobState {
    int adjustment = 0;
    std::weak_ptr<const JobView> adjusted_view;
    Changes changes;
  };

  static int find_original(const Changes& changes, ProcessId process, int current);
  void save_state();

  ProcFs& proc_;
  Path state_file_;
  Changes recovered_changes_;  // Of an earlier agent, until their job is found.
  std::map<std::int64_t, JobState> jobs_;
  BoundedTaskQueue save_queue_{kMiB * 4};
};

}  // namespace jobfit
