#pragma once

// Replays a history for cores and time, advising each job from those that had ended when it was
// submitted. It needs no memory data.

#include <string>

#include "analysis/predict/end_time_queue.hpp"
#include "analysis/predict/model.hpp"
#include "analysis/predict/time_estimate.hpp"

namespace jobfit::predict {

struct ResourceReplayJob {
  std::string user;
  std::uint32_t submit_time = 0;
  TrainingExample example;
  std::optional<Seconds> time_limit;
  ResourceRecord<int> cores;
  std::optional<int> nodes;
};

// Absent for a job that has not ended, or that has no run time.
std::optional<ResourceReplayJob> make_resource_replay_job(const JobAttempt& job,
                                                          const DemandEstimate& demand);

struct ResourceBacktestMetrics {
  // Over the jobs with a time limit. An accuracy is min / max of a run time and its estimate.
  std::int64_t timed_job_count = 0;
  double limit_accuracy_sum = 0;
  double estimate_accuracy_sum = 0;
  std::int64_t underestimate_count = 0;
  // Time limits that `suggest` would lower, and how many of those jobs would then have timed out.
  std::int64_t lowered_limit_count = 0;
  std::int64_t added_timeout_count = 0;
  std::int64_t timeout_count = 0;
  std::int64_t raised_limit_count = 0;  // Of the timeouts.

  // Over the jobs whose CPU time is representative.
  std::int64_t core_sample_count = 0;
  double core_hours = 0;
  double saved_core_hours = 0;  // A slower job is charged for its CPU time.
  std::int64_t lowered_cores_count = 0;
  std::int64_t slowed_count = 0;  // Those that kept more cores busy than they would have had.
};

// Each is the job's own time limit where history gives no other.
struct TimeEstimate {
  std::optional<Seconds> estimate;
  std::optional<Seconds> suggested_limit;
};

class ResourceReplay {
 public:
  // Call in order of submit time. Adds the job's outcome to `metrics`.
  TimeEstimate replay_job(const ResourceReplayJob& job, ResourceBacktestMetrics& metrics);

 private:
  struct RunningJob {
    UserHistory* history;
    TrainingExample example;
    std::optional<bool> is_underestimated;  // Absent without a time limit.
  };

  Model model_;
  TimePenaltyFeedback feedback_;
  EndTimeQueue<RunningJob> running_;
};

}  // namespace jobfit::predict
