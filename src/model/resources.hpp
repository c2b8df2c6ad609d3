#pragma once

#include <algorithm>
#include <optional>

#include "base/enum_names.hpp"

namespace jobfit {

// How an observed value relates to the true one.
enum class Bound {
  none,
  lower,  // The job still runs, or only a part of it was observed.
  upper,  // Page cache filled the limit.
};
constexpr auto get_enum_names(Bound) { return std::array{"none", "lower", "upper"}; }

enum class UsageSource {
  reported,  // By a scheduler or a trace.
  measured,  // By jobfit.
};
constexpr auto get_enum_names(UsageSource) { return std::array{"reported", "measured"}; }

// The usage of one resource. model/usage.hpp selects it from a job's counters.
template <class Quantity>
struct Observation {
  Quantity value{};
  Bound bound{};
  UsageSource source{};
};

// What a job requested and was granted of one resource, as totals for the job.
template <class Quantity>
struct ResourceRecord {
  std::optional<Quantity> original_request;  // The owner's request, if jobfit saw it.
  std::optional<Quantity> request;           // The request that the scheduler recorded.
  std::optional<Quantity> allocation;        // The reserved amount, which may be much larger.
  std::optional<Quantity> limit;             // The value at which the job is killed.

  // The allocation, or the request if the record has no allocation.
  std::optional<Quantity> get_reserved() const { return allocation ? allocation : request; }

  // Whether jobfit lowered the request below a limit that still allows the owner's request.
  bool is_limit_kept() const {
    return request && original_request > request && limit >= original_request &&
           limit > get_reserved();
  }

  // What the job may use without exceeding its owner's request: the reservation or, under a kept
  // limit, the reservation that the owner's request would have had.
  std::optional<Quantity> get_entitlement() const {
    if (!is_limit_kept() || !(*request > Quantity())) return get_reserved();
    return std::min(*limit, *original_request * (*get_reserved() / *request));
  }
};

}  // namespace jobfit
