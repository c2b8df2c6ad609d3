#pragma once

// The predictor's representation of a job: a few hashes and logarithms.

#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>

#include "analysis/usage/demand.hpp"
#include "model/job_record.hpp"
#include "model/name_pattern.hpp"

namespace jobfit::predict {

// A natural logarithm of bytes, cores or seconds. Unknown is NaN, which keeps a TrainingExample
// small enough for a prediction to scan thousands of them.
using LogValue = float;
inline constexpr float kUnknown = std::numeric_limits<float>::quiet_NaN();
inline bool is_known(float value) { return !std::isnan(value); }
inline LogValue to_log(Bytes size) { return std::log(static_cast<float>(size.count())); }
inline Bytes to_bytes(LogValue size) {
  return Bytes::from_double(std::exp(static_cast<double>(size)));
}

// What is known of a job when it is submitted.
struct JobFeatures {
  FeatureHash name = 0;
  FeatureHash name_pattern = 0;  // The name's last part, without numbers: "align_#".
  FeatureHash queue = 0;
  LogValue cores = kUnknown;
  LogValue request = kUnknown;
  LogValue time_limit = kUnknown;
  LogValue input_size = kUnknown;
};

// The user's request, before any rewriting.
inline std::optional<Bytes> get_original_request(const JobAttempt& job) {
  return job.memory.original_request ? job.memory.original_request : job.memory.request;
}

// The allocation divided by the request; 1 if either is unknown.
double get_allocation_ratio(const JobAttempt& job);

JobFeatures extract_features(const JobAttempt& job);

enum class OutcomeKind : std::uint16_t {
  completed,
  censored,  // Failed, cancelled or partly observed, so the peak is a lower bound.
  crashed,   // Censored so early that the peak is uninformative.
  timeout,
  out_of_memory,
  killed_within_request,  // By a miscount or by `run --limit`, so the request was not too small.
};

constexpr bool is_kill(OutcomeKind kind) { return kind >= OutcomeKind::out_of_memory; }

// The prediction target for a job. After a kill, it is above the job's peak.
struct Outcome {
  Bytes required;  // The real usage.
  Bytes enforced;  // What the site compares with the limit.
  Seconds elapsed;
  OutcomeKind kind{};
  bool counts_address_space = false;
  std::optional<Bytes> setting_request;  // As in DemandEstimate.
  std::optional<Bytes> default_heap_request;
};

// Absent for a job that has not ended, or that has no memory data.
std::optional<Outcome> make_outcome(const JobAttempt& job, const DemandEstimate& demand);

// The bits of TrainingExample::run_flags.
namespace run_flag {
inline constexpr std::uint16_t kCompleted = 1;
inline constexpr std::uint16_t kTimedOut = 2;  // Not after a hang.
inline constexpr std::uint16_t kHung = 4;
inline constexpr std::uint16_t kCoreSample = 8;  // See ResourceDemand::core_sample_count.
inline constexpr std::uint16_t kCoreOveruse = 16;
inline constexpr std::uint16_t kHasRunTime = 32;
}  // namespace run_flag

// One ended job. Model files store this struct byte for byte.
struct TrainingExample {
  FeatureHash id = 0;
  std::uint32_t end_time = 0;  // Seconds since 1970.
  JobFeatures features;
  LogValue required = 0;  // Unknown, as is `enforced`, for a job without memory data.
  LogValue enforced = 0;
  float seconds = 1;
  float busy_cores = kUnknown;
  OutcomeKind outcome_kind{};
  // These two flags are not bool, because a file may hold any value.
  std::uint8_t counts_address_space = 0;
  // If 0, features.cores is only an upper bound on the user's request.
  std::uint8_t has_exact_cores = 0;
  LogValue allocation_ratio = 0;
  // Those of Outcome, or 0. A logarithm would not keep a round size exact.
  std::uint32_t setting_request_mib = 0;
  std::uint32_t default_heap_request_mib = 0;
  std::uint16_t run_flags = 0;
  std::uint16_t peak_decicores = 0;  // ResourceDemand::peak_cores × 10; 0 if unknown.

  LogValue get_allocation() const { return features.request + allocation_ratio; }
  bool has_memory() const { return is_known(required); }
};

TrainingExample make_training_example(const JobAttempt& job, const Outcome& outcome);

// The example that a model stores, with cores and time. Absent for a job that has not ended, or
// that has neither memory data nor a run time.
std::optional<TrainingExample> make_model_example(const JobAttempt& job,
                                                  const DemandEstimate& demand);

// In seconds since 1970. Falls back to the start time, then the end time.
std::uint32_t get_submit_time(const JobAttempt& job);

// Never before the submit time, which is also its fallback.
std::uint32_t get_start_time(const JobAttempt& job);

}  // namespace jobfit::predict
