#pragma once

// What a memory error in a job's output shows about the memory that the job needs.

#include "analysis/output/error_signature.hpp"
#include "analysis/usage/demand.hpp"

namespace jobfit {

// A program needs memory in addition to its heap.
inline constexpr double kHeapShareOfRequest = 0.78;

// The next value of a program's own limit.
struct RaisedLimit {
  Bytes value;
  Bytes request;  // The total that goes with `value`.
};

struct LimitAdvice : RaisedLimit {
  const LimitSyntax& syntax;
  bool is_above_last_value = true;  // Otherwise the last value is unknown.
};

// After a JVM of `measurement` has filled `heap`, in `reserved` on `node_count` nodes.
RaisedLimit compute_raised_heap(Bytes heap, const Measurement& measurement, Bytes reserved,
                                int node_count);

// Absent if the limit is not a size that follows the request, or if nothing indicates a value.
std::optional<LimitAdvice> compute_limit_advice(const TerminationContext& context);

// Whether the refused allocation is so large that it is a mistake in the program's input.
bool is_allocation_implausible(const TerminationContext& context);

// Whether the refused allocation would have fitted easily in a job whose request sets no rlimit.
bool is_refused_within_request(const TerminationContext& context);

// Adds to `demand`, which has the job's peak and any kill.
void add_program_error(const TerminationContext& context, Verdict verdict, DemandEstimate& demand);

}  // namespace jobfit
