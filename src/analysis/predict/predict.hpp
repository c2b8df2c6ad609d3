#pragma once

// The predictor: estimates the distribution of the peak from similar jobs, then selects the retry
// sequence with the minimum expected cost. It is a pure function of the data known at submission.

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analysis/predict/history.hpp"
#include "analysis/predict/resource_prediction.hpp"

namespace jobfit::predict {

enum class Policy {
  safe,  // First attempts rarely fail.
  lean,  // Minimizes waste, for jobs that are retried automatically.
};
constexpr auto get_enum_names(Policy) { return std::array{"safe", "lean"}; }

enum class Basis {
  too_little_history,  // The job's request is kept.
  other_names,
  similar_jobs,
  last_kill,
  running_jobs,  // A similar job that is still running needs more than the ended ones did.
};
constexpr auto get_enum_names(Basis) {
  return std::array{"too_little_history", "other_names", "similar_jobs", "last_kill",
                    "running_jobs"};
}

// A job with the new job's user, name and request that is running now.
struct RunningSibling {
  Seconds elapsed;
  std::optional<Bytes> peak;  // So far.
};

struct Tuning;

struct PredictionOptions {
  Policy policy{};
  // The job's request stays its limit, so only the reservation is predicted. The job may exceed
  // that reservation while its node has free memory.
  bool is_limit_kept = false;
  std::span<const RunningSibling> running_siblings;
  // A job that has no allocation yet gets the allocation ratio of its earlier runs.
  bool is_request_per_core = false;
  const Tuning* tuning = nullptr;  // Replaces the default constants, for the tuner.
};

// Statistics of the latest runs that are most similar to the new job.
struct RecentRunSummary {
  int completed_count = 0;
  bool has_same_name = false;
  bool has_other_core_count = false;  // No run had the new job's core count.
  Bytes min_required;
  Bytes max_required;
  Bytes median_required;
  Bytes max_enforced;
  std::optional<Bytes> setting_request;  // As in DemandEstimate.
  std::optional<Bytes> default_heap_request;
  std::optional<Timestamp> last_completion_time;
  bool counts_address_space = false;  // In every run.
  int overrun_count = 0;  // Consecutive latest runs that exceeded the new job's request by 10%.
};

struct Prediction {
  Basis basis{};
  // The limit of each attempt; later attempts double it. Empty with neither history nor a request.
  std::vector<Bytes> retry_sequence;
  Bytes required;  // The first reservation, if the scheduler has a separate limit.
  std::optional<double> kill_probability;  // Of the first attempt.
  RecentRunSummary recent_runs;
  ResourcePrediction resources;  // Set only by the overload that takes a JobAttempt.
  double allocation_ratio = 1;   // The job's allocation divided by its request.
  bool is_limit_kept = false;    // `required` is a reservation below a limit that was not lowered.
  bool uses_input_size = false;
  bool is_unpredictable =
      false;                     // The request is kept, since earlier runs mispredicted later ones.
  bool is_request_kept = false;  // The last run was killed, but its request was not too small.
  bool repeats_kill = false;  // The last run was killed for memory, and this request is no larger.

  // The limit of attempt `index`, from 0. If retry_sequence is empty, the first is 1 GiB.
  Bytes get_limit(size_t index) const;
};

// `request` is the exact value of features.request. All sizes in the result are allocations.
Prediction predict_requests(const JobFeatures& features, std::optional<Bytes> request,
                            double allocation_ratio, const UserModelView& user_model,
                            const PredictionOptions& options);

Prediction predict_requests(const JobAttempt& job, const UserModelView& user_model,
                            const PredictionOptions& options);

// Returns one sentence.
std::string explain_prediction(const Prediction& prediction);

}  // namespace jobfit::predict
