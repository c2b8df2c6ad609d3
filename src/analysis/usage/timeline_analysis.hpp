#pragma once

#include <optional>

#include "model/timeline.hpp"

namespace jobfit {

struct Leak {
  Bytes per_second;
  Bytes growth;
  Seconds duration;
  Seconds start;
};

// Finds troughs that were still rising at the end. A plateau is not a leak, nor is a sawtooth that
// returns to the same level.
std::optional<Leak> find_leak(const Timeline& timeline);

// Finds only a leak under a sawtooth.
std::optional<Leak> find_sawtooth_leak(const Timeline& timeline);

// Whether the job was reading, throughout `leak`, enough to explain its growth.
bool follows_bytes_read(const Leak& leak, const Timeline& timeline);

struct TimelineSpike {
  Bytes median;  // Over time.
  Seconds duration;
};

// Finds a peak far above the median that lasts for a small fraction of the run.
std::optional<TimelineSpike> find_spike(const Timeline& timeline);

// The maximum average of busy cores over a sliding window: a tenth of the run, and at least 0.5 s.
std::optional<double> compute_peak_busy_cores(const Timeline& timeline);

}  // namespace jobfit
