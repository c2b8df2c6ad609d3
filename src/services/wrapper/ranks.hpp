#pragma once

#include <optional>

#include "model/measurement_aggregation.hpp"
#include "store/spool/spool.hpp"

namespace jobfit {

struct RelatedMeasurements {
  // The ranks that ran with the local measurement, or that it launched.
  std::optional<AggregatedMeasurement> ranks;
  // All the records of its attempt. Absent outside a job, and if no other record precedes those.
  std::optional<AggregatedMeasurement> job_total;
};

// Of several ranks, only rank 0 reads the spool, unless `in_every_rank`. Waits up to one second for
// the other ranks to finish.
RelatedMeasurements aggregate_related_records(const Spool& spool, const Measurement& local,
                                              bool in_every_rank);

}  // namespace jobfit
