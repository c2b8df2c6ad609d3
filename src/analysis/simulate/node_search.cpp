#include "analysis/simulate/node_search.hpp"

#include <cmath>
#include <numeric>

#include "analysis/simulate/queue_simulator.hpp"

namespace jobfit::simulate {
namespace {

// Fractions of the nodes. Each step of the search simulates every job, so a larger workload gets
// fewer steps.
constexpr double kMinTolerance = 0.01;
constexpr double kMaxTolerance = 1.0 / 16;
constexpr double kTolerancePerJob = kMaxTolerance / 1e6;

std::vector<NodeType> scale_node_types(std::vector<NodeType> node_types, int node_count) {
  const double factor = static_cast<double>(node_count) / count_nodes(node_types);
  for (NodeType& type : node_types)
    type.count = std::max(static_cast<int>(std::lround(type.count * factor)), 1);
  return node_types;
}

}  // namespace

int count_nodes(std::span<const NodeType> node_types) {
  int count = 0;
  for (const NodeType& type : node_types) count += type.count;
  return count;
}

std::optional<int> find_min_node_count(const Workload& workload, std::span<const JobSizing> sizings,
                                       Seconds total_delay, Seconds max_total_delay) {
  FixedSizer sizer(workload, sizings);
  const auto is_sufficient = [&](int node_count) {
    const auto node_types = scale_node_types(workload.node_types, node_count);
    return simulate_queue(workload, sizer,
                          {.node_types = node_types, .max_total_delay = max_total_delay})
        .has_value();
  };
  int insufficient_count = 0;
  int sufficient_count = count_nodes(workload.node_types);
  const double relative_tolerance = std::clamp(
      static_cast<double>(workload.jobs.size()) * kTolerancePerJob, kMinTolerance, kMaxTolerance);
  const int tolerance = static_cast<int>(std::ceil(sufficient_count * relative_tolerance));
  if (total_delay > max_total_delay) {
    insufficient_count = std::exchange(sufficient_count, sufficient_count * 2);
    if (!is_sufficient(sufficient_count)) return std::nullopt;
  } else if (total_delay == max_total_delay && !is_sufficient(sufficient_count - tolerance)) {
    return sufficient_count;  // The usual result for the owners' requests.
  }
  while (sufficient_count - insufficient_count > tolerance) {
    const int node_count = std::midpoint(insufficient_count, sufficient_count);
    (is_sufficient(node_count) ? sufficient_count : insufficient_count) = node_count;
  }
  return count_nodes(scale_node_types(workload.node_types, sufficient_count));
}

}  // namespace jobfit::simulate
