#pragma once

// What a backtest keeps of each attempt in a history.

#include "analysis/predict/replay.hpp"
#include "analysis/simulate/job_sizing.hpp"

namespace jobfit::simulate {

struct RecordedJob {
  predict::ReplayJob replay;
  std::string id;
  std::string_view queue;  // The caller owns the text of both views.
  std::string_view label;  // The job's row in a grouped result.
  std::optional<Scheduler> scheduler;
  int cores = 1;
  int node_count = 1;
  std::optional<AttemptRequest> owner_request;
  bool has_limit = false;        // Whether the owner set a limit.
  bool has_queue_delay = false;  // Whether both the submit time and the start time are known.
  bool has_peak = false;         // Whether the outcome is an observed peak, not a bound or a kill.
  bool is_covered = true;        // Whether the hook's settings cover the job's user.
  std::optional<std::chrono::seconds> run_time;  // Absent unless the job ran and ended.
  std::optional<std::chrono::seconds> time_limit;

  Timestamp get_submit_time() const { return Timestamp(std::chrono::seconds(replay.submit_time)); }
  Timestamp get_start_time() const { return Timestamp(std::chrono::seconds(replay.start_time)); }
};

// Leaves `id` and `label` empty. `queue` refers to `job`.
RecordedJob make_recorded_job(const JobAttempt& job, const DemandEstimate& demand);

// Whether the predictor and the hooks cannot distinguish the two jobs.
bool is_same_submission(const RecordedJob& a, const RecordedJob& b);

// The submit times of the jobs to evaluate. Other jobs only train the predictor.
struct TimeWindow {
  std::optional<Timestamp> since;  // Inclusive.
  std::optional<Timestamp> until;  // Exclusive.

  bool contains(Timestamp time) const { return time >= since && (!until || time < *until); }
};

}  // namespace jobfit::simulate
