#pragma once

// What the submission hooks would have done to recorded jobs.

#include <atomic>
#include <span>

#include "analysis/simulate/recorded_job.hpp"
#include "analysis/sizing/hook_policy.hpp"

namespace jobfit::simulate {

struct TakeOverSettings {
  HookPolicy hook;  // Its mode is HookMode::take_over.
  predict::DecisionTime decision_time{};
  NodeSizes nodes;
};

struct JobPlan {
  JobSizing sizing;
  std::optional<double> kill_probability;  // The predictor's, if its first limit is used.
};

// Decides as a hook does. A job that has no request, and would get none, has the prediction.
JobPlan plan_job(const RecordedJob& job, const predict::Prediction& prediction,
                 const TakeOverSettings& settings);

// Counts units of work, for a progress display on another thread.
using ProgressCounter = std::atomic<std::int64_t>;

// Plans each of `jobs` from those that had ended before its recorded decision time. The result is
// indexed like `jobs`, and is set only inside `window`. Increments `progress` once for each job.
std::vector<JobPlan> plan_recorded_jobs(std::span<const RecordedJob> jobs, const TimeWindow& window,
                                        const TakeOverSettings& settings,
                                        ProgressCounter& progress);

// The values of a job's row in a plan file: each limit in turn. With `is_limit_kept`, the
// reservation comes first.
std::vector<Bytes> list_planned_requests(const JobSizing& sizing, bool is_limit_kept);

}  // namespace jobfit::simulate
