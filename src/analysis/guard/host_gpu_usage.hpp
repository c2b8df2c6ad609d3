#pragma once

#include <optional>

#include "base/bytes.hpp"

namespace jobfit {

// A job's current usage of the GPUs of one host. An absent value is unknown.
struct HostGpuUsage {
  std::optional<int> count;  // Allocated, or else in use.
  std::optional<Bytes> memory;
  std::optional<double> busy_count;  // The sum of the utilization of each GPU.
};

}  // namespace jobfit
