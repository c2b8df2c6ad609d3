#pragma once

// The requests that a measured job needs because of its settings, whatever its peak was.

#include "analysis/usage/demand.hpp"

namespace jobfit {

// A heap that holds whatever a JVM with `peak` held. The serial and parallel collectors keep a
// third of the heap for young objects, and a JVM selects its collector by its limit.
constexpr Bytes compute_sufficient_heap(Bytes peak) { return peak * 1.5; }

// The maximum heap of the JVM of `setting`, if it is known.
std::optional<Bytes> get_heap_size(const MemorySetting& setting, const Measurement& measurement);

// Whether the command exited like a JVM with an OutOfMemoryError, and had nearly filled its heap.
bool may_have_exhausted_heap(const MemorySetting& setting, const Measurement& measurement);

// The request on one host that `setting` needs; absent if the peak alone decides. `host_limit` is
// what the job had there.
std::optional<Bytes> compute_host_request(const MemorySetting& setting,
                                          const Measurement& measurement,
                                          std::optional<Bytes> host_limit);

// Sets DemandEstimate::setting_request and default_heap_request.
void add_setting_requests(const TerminationContext& context, DemandEstimate& demand);

}  // namespace jobfit
