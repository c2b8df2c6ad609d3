#pragma once

// The one sizing function. Every request that jobfit prints, submits or sets comes from here.

#include "analysis/predict/predict.hpp"
#include "analysis/sizing/node_sizes.hpp"
#include "analysis/usage/demand.hpp"
#include "schedulers/backend.hpp"

namespace jobfit {

// The minimum request and limit that the job's own script allows.
struct RequestLowerBound {
  Bytes request;
  Bytes limit;
  std::string reason;  // A sentence.
  // What the script's heaps and buffers need, even above its request. It supersedes the settings of
  // past runs.
  std::optional<Bytes> setting_request;
  bool sets_heap = false;
};

// A site's bounds. They limit a change to a request, and never cause one.
struct SiteBounds {
  Bytes min_request;
  double min_fraction = 0;  // Of the job's own request.
  std::optional<Bytes> max_request;
};

struct SizingInput {
  // The latest attempt, or the job as it would be submitted. Its usage is not read.
  const JobAttempt& job;
  const NodeSizes& nodes;                  // Of the whole cluster.
  const DemandEstimate* demand = nullptr;  // Of the attempts to size for.
  // With its `is_limit_kept`, only the reservation is sized: see MemoryRequest::is_limit_kept.
  // `job` may then be one that was lowered before, if it has its original request.
  const predict::Prediction* prediction = nullptr;
  RequestLowerBound lower_bound;
  SiteBounds site_bounds;
  // The request will be submitted, so cap an increase at the largest node, even below the demand.
  bool must_fit = false;
};

struct Recommendation {
  MemoryRequest memory_request;       // Its `request` is the job's intended allocation.
  std::array<Bytes, 3> retry_limits;  // To try in turn after a kill.
  std::string reason;                 // Sentences.
  std::string bound_reason;           // The part of `reason` that names a bound; may be empty.
  std::string fit_description;        // A sentence; may be empty.
  std::optional<int> fitting_node_count;
  std::optional<std::string> directive;  // Set by add_directive.
};

// Sizes from the prediction where that accounts for the demand, and otherwise from the demand plus
// headroom. Then rounds, applies the bounds and fits the nodes. Absent if neither gives a size.
std::optional<Recommendation> recommend_resources(const SizingInput& input);

// The bound for sizing the job of `record` from `prediction` alone, without its script.
RequestLowerBound compute_past_job_lower_bound(const JobRecord& record,
                                               const DemandEstimate& demand,
                                               const predict::Prediction& prediction);

// Sets `directive`, in the form of the request that `evidence` records. Appends any assumption that
// the directive makes to `reason`.
void add_directive(Recommendation& recommendation, Scheduler scheduler, const Evidence& evidence,
                   const Config& config);

}  // namespace jobfit
