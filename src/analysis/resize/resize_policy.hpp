#pragma once

// Decides how to change the request of a job that is already in the queue.

#include "analysis/sizing/hook_policy.hpp"
#include "analysis/sizing/retry.hpp"
#include "analysis/verdict/classification.hpp"

namespace jobfit {

// The latest attempts of the ended elements of one array.
struct ArrayOutcomes {
  int completed_count = 0;
  int kill_count = 0;  // Memory kills, of elements that have not completed since.
  Bytes max_killed_at;
};

struct ResizeInput {
  const Submission& current;  // Its script is empty if it has not been read.
  // The owner's request, if jobfit has changed it. Only `request` and `limit` are read.
  std::optional<MemoryRequest> original;
  std::optional<Bytes> input_size;
  predict::UserModelView user_model;  // Includes the siblings that have ended.
  std::span<const predict::RunningSibling> running_siblings;
  ArrayOutcomes outcomes;
  HookPolicy policy;
  HookConstraints constraints;
  const NodeSizes& nodes;
  const Config& config;
};

struct ResizeDecision {
  std::optional<MemoryRequest> memory_request;  // Absent if the request is kept.
  std::string reason;                           // Sentences.
  bool is_blocked = false;                      // A constraint prevents a change.
};

ResizeDecision decide_waiting_request(const ResizeInput& input);

// For a running job whose limit stays when its reservation is lowered. `peak` is its usage so far.
ResizeDecision decide_running_reservation(const ResizeInput& input, Bytes peak);

// The request with which `killed` runs again. Only the counts of `last` are read.
Result<RetryState> plan_requeue(const ResizeInput& input, const JobAttempt& killed,
                                const DemandEstimate& demand, RetryState last,
                                const RetryPolicy& policy);

}  // namespace jobfit
