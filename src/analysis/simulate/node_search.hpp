#pragma once

// Finds the smallest cluster that runs a workload within a delay.

#include "analysis/simulate/workload.hpp"

namespace jobfit::simulate {

int count_nodes(std::span<const NodeType> node_types);

// A binary search that scales all node types alike, and keeps one node of each. Its precision is 1%
// of the nodes, and falls to 6% for a million jobs.
// `sizings` is as for FixedSizer, and `total_delay` is their delay on the workload's own nodes.
// Absent if the delay exceeds `max_total_delay` even on twice those nodes.
std::optional<int> find_min_node_count(const Workload& workload, std::span<const JobSizing> sizings,
                                       Seconds total_delay, Seconds max_total_delay);

}  // namespace jobfit::simulate
