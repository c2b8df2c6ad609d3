#pragma once

#include "model/measurement.hpp"

namespace jobfit {

// `job` is described only by `total`. Ends it if its wrapper has stopped writing checkpoints. The
// agent spaces its checkpoints by the load of its host, so their absence shows nothing.
inline void end_if_abandoned(JobAttempt& job, const Measurement& total, Instant time) {
  if (job.state == State::running && !total.by_agent && total.is_abandoned(time))
    job.state = State::failed;
}

}  // namespace jobfit
