#pragma once

// The free cores and memory of simulated nodes, and the nodes that are reserved for waiting jobs.

#include <set>

#include "analysis/simulate/workload.hpp"

namespace jobfit::simulate {

// What one attempt needs in order to start.
struct Placement {
  JobShape shape;
  Bytes memory_per_node;
  JobIndex job = 0;  // It ignores the reservations of all jobs with this index or a higher one.
};

// Whole nodes that take only jobs which end before `job` can start, as in Slurm's backfill.
struct NodeReservation {
  JobIndex job = 0;
  std::vector<int> nodes;  // Empty if jobs with a higher priority have reserved too many.
  std::int64_t cost = 0;   // The number of nodes that were examined.
};

class NodePool {
 public:
  // Both arguments must outlive the pool.
  NodePool(std::span<const NodeType> types, std::span<const Partition> partitions);

  size_t size() const { return nodes_.size(); }
  const NodeType& get_type(int node) const { return types_[nodes_[node].type]; }

  // First fit. Returns whether the attempt can start at `now`, and if so sets `nodes`.
  bool find_nodes(const Placement& placement, Timestamp now, std::vector<int>& nodes) const;

  // Returns an ID, which is reused after `release_nodes`.
  int allocate_nodes(const Placement& placement, Timestamp now, const std::vector<int>& nodes);
  void release_nodes(int allocation_id);
  std::span<const int> get_nodes(int allocation_id) const {
    return allocations_[allocation_id].nodes;
  }

  // Reserves the nodes that are free first, if each running job lasts until its time limit.
  NodeReservation reserve_nodes(const Placement& placement);
  void cancel_reservation(const NodeReservation& reservation);

  // A node has changed if it may accept an attempt that it refused before `clear_changes`.
  bool has_changes() const { return !changed_nodes_.empty(); }
  bool may_fit_changed_node(const Placement& placement, Timestamp now) const {
    return changed_nodes_.size() > kMaxScannedNodeCount ||
           std::ranges::any_of(changed_nodes_, [&](int node) {
             return nodes_[node].accepts(placement, now + placement.shape.time_limit);
           });
  }
  void clear_changes() { changed_nodes_.clear(); }

 private:
  static constexpr JobIndex kNoJob = UINT32_MAX;
  // With more changed nodes, a search of the tree is faster than a scan of them.
  static constexpr size_t kMaxScannedNodeCount = 16;

  struct Capacity {
    int cores = 0;
    Bytes memory;

    bool fits(const Placement& placement) const {
      return memory >= placement.memory_per_node && cores >= placement.shape.cores_per_node;
    }
  };

  struct NodeState {
    int type = 0;
    Capacity free;
    JobIndex reserved_by = kNoJob;
    Timestamp reserved_from;

    bool accepts(const Placement& placement, Timestamp deadline) const {
      return free.fits(placement) && (reserved_by >= placement.job || deadline <= reserved_from);
    }
  };

  // A segment tree of the maximum free cores and memory over the nodes of one type.
  struct CapacityTree {
    int first_node = 0;
    std::vector<Capacity> maximums;  // The root has index 1, and the leaves are the second half.
  };

  struct NodeAllocation {
    Capacity per_node;
    Timestamp deadline;
    std::vector<int> nodes;
  };

  void add_capacity(int node, int cores, Bytes memory);
  void collect_nodes(const Placement& placement, Timestamp deadline, std::vector<int>& nodes) const;
  void collect_subtree(const CapacityTree& tree, size_t index, const Placement& placement,
                       Timestamp deadline, std::vector<int>& nodes) const;

  std::span<const NodeType> types_;
  std::span<const Partition> partitions_;
  std::vector<NodeState> nodes_;
  std::vector<CapacityTree> trees_;
  std::vector<NodeAllocation> allocations_;
  std::vector<int> unused_allocation_ids_;
  std::set<std::pair<Timestamp, int>> allocations_by_deadline_;
  std::vector<int> changed_nodes_;
  std::vector<Capacity> released_;  // Scratch space of reserve_nodes, for each node.
};

}  // namespace jobfit::simulate
