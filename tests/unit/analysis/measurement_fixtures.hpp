#pragma once

#include <functional>

#include "model/measurement.hpp"

namespace jobfit {

// A completed run whose usage in MiB is `curve(t)`, for t from 0 to 1.
inline Measurement make_curve_measurement(const std::function<double(double)>& curve,
                                          Seconds elapsed = Seconds(1000)) {
  Measurement measurement{
      .id = "run", .host = "a", .elapsed = elapsed, .coverage = Coverage::complete, .exit_code = 0};
  for (int i = 1; i <= 2000; ++i) {
    const Bytes required = kMiB * curve(i / 2000.0);
    const MemoryUsage usage{.anonymous = required, .rss_sum = required, .address_space = required};
    measurement.timeline.add_point({elapsed * (i / 2000.0), usage, required});
    measurement.maximums = merge_maximums(measurement.maximums, usage);
    if (required > measurement.peak.value)
      measurement.peak = {required, required, required, {}, elapsed * (i / 2000.0), usage, 1};
  }
  return measurement;
}

inline Measurement make_constant_measurement(double mebibytes) {
  return make_curve_measurement([=](double) { return mebibytes; });
}

}  // namespace jobfit
