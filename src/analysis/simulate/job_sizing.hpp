#pragma once

#include <array>

#include "base/bytes.hpp"

namespace jobfit::simulate {

// The memory of one attempt, as totals for the job.
struct AttemptRequest {
  Bytes reservation;
  Bytes limit;  // At least `reservation`.

  bool operator==(const AttemptRequest&) const = default;
};

// The memory of a job's next attempt, and of those that follow a kill at the limit.
struct JobSizing {
  AttemptRequest request;
  std::array<Bytes, 4> retry_limits;  // Ascending, and padded with 0.

  bool operator==(const JobSizing&) const = default;

  // The first retry limit above `killed_at`, or else twice `killed_at`.
  Bytes get_retry_limit(Bytes killed_at) const {
    for (const Bytes limit : retry_limits) {
      if (limit > killed_at) return limit;
    }
    return killed_at * 2;
  }
};

}  // namespace jobfit::simulate
