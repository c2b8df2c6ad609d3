#pragma once

#include <optional>
#include <random>

#include "services/helper_process.hpp"
#include "store/spool/spool.hpp"

namespace jobfit {

// Decides when to save a running job's record: often enough that the record explains a kill, and
// seldom enough that thousands of ranks do not overload a shared file system.
class CheckpointSchedule {
 public:
  struct Progress {
    Bytes peak;
    Bytes enforced_peak;
    std::optional<Bytes> limit;
    size_t signal_count = 0;  // Received so far. A scheduler's warning signal may precede SIGKILL.
  };

  CheckpointSchedule(unsigned seed, int rank_count);

  bool is_due(const Progress& progress, Seconds time) const;
  void record_save(const Progress& progress, Seconds time);

 private:
  std::minstd_rand random_;
  int rank_count_;
  double interval_scale_;
  Progress saved_;
  Seconds saved_at_{};
  Seconds next_periodic_at_;
  double tokens_ = 20;  // A token bucket for checkpoints between the periodic ones.
};

// Writes each record from a short-lived helper process. A hung store can leave the writer in
// uninterruptible sleep, so it must not be the process that a shell or scheduler waits for.
class Checkpointer {
 public:
  explicit Checkpointer(Spool spool) : spool_(std::move(spool)) {}

  bool is_busy();
  void save_checkpoint(const Measurement& measurement);
  // Waits up to one second. A slower write continues in the background.
  Result<> save_final_record(const Measurement& measurement);

  const Spool& spool() const { return spool_; }
  bool is_helper(pid_t pid) const { return helper_ && helper_->pid == pid; }
  // The kernel includes these bytes in the I/O counters of the wrapper's reaped children.
  Bytes written_by_helpers() const { return written_bytes_; }

 private:
  bool reap_helper(Seconds timeout);

  Spool spool_;
  std::optional<HelperProcess> helper_;
  Instant started_;
  Bytes pending_bytes_;
  Bytes written_bytes_;
  Result<> result_;
};

}  // namespace jobfit
