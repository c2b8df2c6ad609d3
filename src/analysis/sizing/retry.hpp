#pragma once

// Decides whether to resubmit a job after a memory kill, and with what request.

#include <optional>

#include "analysis/sizing/recommendation.hpp"
#include "base/config.hpp"
#include "base/result.hpp"

namespace jobfit {

// One submission of a job, or of one element of an array.
struct RetryState {
  MemoryRequest memory_request;
  int retry_count = 0;     // Before this submission.
  int miscount_count = 0;  // Among the kills before this submission.
};

struct RetryPolicy {
  int max_retry_count = 0;
  bool may_exceed_miscount = true;      // The site allows a limit that is above the demand.
  bool is_limit_below_request = false;  // The scheduler's limit killed the job below its request.

  static RetryPolicy from_config(const Config& config, int max_retry_count,
                                 bool is_limit_below_request);
};

// Plans the attempt after `last`, whose kill `sizing.demand` describes. Fails if there is no retry.
Result<RetryState> plan_retry(const RetryState& last, SizingInput sizing,
                              const RetryPolicy& policy);

}  // namespace jobfit
