#pragma once

// The sizes of a cluster's nodes, and which of them a job fits.

#include <span>
#include <string>
#include <vector>

#include "base/result.hpp"
#include "model/job_attempt.hpp"
#include "model/node.hpp"

namespace jobfit {

// Nodes with the same cores, memory, queues and GPU types.
struct NodeType {
  int count = 1;
  std::optional<int> cores;
  Bytes memory;
  Bytes usable;  // The largest request that such a node accepts.
  std::vector<std::string> queues;
  std::vector<std::string> gpu_types;
};

struct PerNodeRequest {
  Bytes memory;
  int cores = 1;
};

class NodeSizes {
 public:
  NodeSizes() = default;

  static NodeSizes from_nodes(std::span<const Node> nodes, Scheduler scheduler);

  // Each line is a NodeType: "count=200 cores=32 memory=128G usable=120G queues=short,long". Only
  // `memory` is required.
  static Result<NodeSizes> parse_lines(std::span<const std::string> lines);
  std::vector<std::string> format_lines() const;

  bool empty() const { return types_.empty(); }
  std::span<const NodeType> types() const { return types_; }  // By ascending memory.

  // `queues` is comma-separated. Returns all nodes if none is known to be in those queues.
  NodeSizes filter_by_queue(std::string_view queues) const;

  int count_nodes() const { return count_fitting({}); }
  int count_fitting(PerNodeRequest request) const;
  std::optional<int> get_max_cores() const;  // Absent unless known for every type.

  // The largest request that a node with at least `cores` cores accepts.
  std::optional<Bytes> get_max_request(int cores = 1) const;

  // The largest type that has enough cores and whose usable memory `request` exceeds by a factor of
  // at most `margin`. Null if there is none.
  const NodeType* find_near_miss(PerNodeRequest request, double margin) const;

 private:
  std::vector<NodeType> types_;
};

// A round request for nearly all of a node's memory: 120 GiB of 128.
Bytes compute_whole_node_request(const NodeType& type);

}  // namespace jobfit
