#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/bytes.hpp"

namespace jobfit {

// A compute node, as the scheduler lists it.
struct Node {
  std::string name;
  std::optional<Bytes> memory;  // The memory available to jobs.
  std::optional<int> cores;
  std::vector<std::string> queues;     // Its partitions, if the listing has them.
  std::vector<std::string> gpu_types;  // The scheduler's names for its GPU models and MIG slices.
};

}  // namespace jobfit
