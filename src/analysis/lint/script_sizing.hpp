#pragma once

// Sizing for a job whose script is known, as `suggest`, `submit`, `lint` and the hooks do it.

#include "analysis/sizing/recommendation.hpp"
#include "schedulers/submission.hpp"

namespace jobfit {

class LintContext;

// The job total that covers each step, Java heap and buffer that the script specifies.
RequestLowerBound find_max_declared_memory(const LintContext& context, double allocation_ratio);

// A clause that says why `submit`, the hooks and `lint --fix` must not lower or add a request, or
// "".
std::string find_reduction_blocker(const Submission& submission);

// The bound covers the declared memory. It keeps the request
// of a job that may be divided among nodes, and an address-space limit unless
// `clears_address_space`. Neither size exceeds the job's current one. `allocation_ratio` is that of
// predict::Prediction.
RequestLowerBound compute_script_lower_bound(const Submission& submission,
                                             bool clears_address_space, double allocation_ratio,
                                             const NodeSizes& nodes, const Config& config);

struct ScriptSizingOptions {
  SiteBounds site_bounds;
  bool must_fit = false;  // See SizingInput.
};

// The result's request is a job total. Converting it to option changes divides it as needed.
std::optional<Recommendation> recommend_for_submission(const Submission& submission,
                                                       const predict::Prediction& prediction,
                                                       const NodeSizes& nodes, const Config& config,
                                                       const ScriptSizingOptions& options = {});

// The number of cores by which a size per core will be multiplied; absent for any other request.
std::optional<int> predict_memory_core_count(const Submission& submission, double allocation_ratio);

}  // namespace jobfit
