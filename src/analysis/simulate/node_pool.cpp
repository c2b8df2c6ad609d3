#include "analysis/simulate/node_pool.hpp"

#include <bit>
#include <climits>
#include <ranges>

namespace jobfit::simulate {

NodePool::NodePool(std::span<const NodeType> types, std::span<const Partition> partitions)
    : types_(types), partitions_(partitions) {
  for (const auto& [type_index, type] : std::views::enumerate(types)) {
    trees_.push_back({static_cast<int>(nodes_.size()),
                      std::vector<Capacity>(std::bit_ceil(static_cast<size_t>(type.count)) * 2)});
    for (int i = 0; i < type.count; ++i) {
      nodes_.push_back({.type = static_cast<int>(type_index)});
      add_capacity(static_cast<int>(nodes_.size()) - 1, type.cores.value_or(INT_MAX), type.usable);
    }
  }
  released_.resize(nodes_.size());
}

void NodePool::add_capacity(int node, int cores, Bytes memory) {
  Capacity& free = nodes_[node].free;
  free = {free.cores + cores, free.memory + memory};
  auto& [first_node, maximums] = trees_[nodes_[node].type];
  size_t index = maximums.size() / 2 + (node - first_node);
  // Memory without a free core is unusable. Leaving it out prunes far more subtrees.
  maximums[index] = free.cores > 0 ? free : Capacity();
  for (index /= 2; index > 0; index /= 2) {
    const Capacity& left = maximums[index * 2];
    const Capacity& right = maximums[index * 2 + 1];
    maximums[index] = {std::max(left.cores, right.cores), std::max(left.memory, right.memory)};
  }
}

void NodePool::collect_subtree(const CapacityTree& tree, size_t index, const Placement& placement,
                               Timestamp deadline, std::vector<int>& nodes) const {
  if (std::ssize(nodes) == placement.shape.node_count || !tree.maximums[index].fits(placement))
    return;
  const size_t leaf_count = tree.maximums.size() / 2;
  if (index < leaf_count) {
    collect_subtree(tree, index * 2, placement, deadline, nodes);
    collect_subtree(tree, index * 2 + 1, placement, deadline, nodes);
    return;
  }
  const int node = tree.first_node + static_cast<int>(index - leaf_count);
  if (nodes_[node].accepts(placement, deadline)) nodes.push_back(node);
}

void NodePool::collect_nodes(const Placement& placement, Timestamp deadline,
                             std::vector<int>& nodes) const {
  nodes.clear();
  for (const int type : partitions_[placement.shape.partition])
    collect_subtree(trees_[type], 1, placement, deadline, nodes);
}

bool NodePool::find_nodes(const Placement& placement, Timestamp now,
                          std::vector<int>& nodes) const {
  collect_nodes(placement, now + placement.shape.time_limit, nodes);
  return std::ssize(nodes) == placement.shape.node_count;
}

int NodePool::allocate_nodes(const Placement& placement, Timestamp now,
                             const std::vector<int>& nodes) {
  if (unused_allocation_ids_.empty()) {
    unused_allocation_ids_.push_back(static_cast<int>(allocations_.size()));
    allocations_.emplace_back();
  }
  const int id = unused_allocation_ids_.back();
  unused_allocation_ids_.pop_back();
  NodeAllocation& allocation = allocations_[id];
  allocation.per_node = {placement.shape.cores_per_node, placement.memory_per_node};
  allocation.deadline = now + placement.shape.time_limit;
  allocation.nodes = nodes;
  for (const int node : nodes)
    add_capacity(node, -allocation.per_node.cores, Bytes() - allocation.per_node.memory);
  allocations_by_deadline_.emplace(allocation.deadline, id);
  return id;
}

void NodePool::release_nodes(int allocation_id) {
  const NodeAllocation& allocation = allocations_[allocation_id];
  for (const int node : allocation.nodes)
    add_capacity(node, allocation.per_node.cores, allocation.per_node.memory);
  changed_nodes_.append_range(allocation.nodes);
  allocations_by_deadline_.erase({allocation.deadline, allocation_id});
  unused_allocation_ids_.push_back(allocation_id);
}

NodeReservation NodePool::reserve_nodes(const Placement& placement) {
  NodeReservation reservation{.job = placement.job};
  std::vector<int>& selected = reservation.nodes;
  collect_nodes(placement, Timestamp::max(), selected);
  const auto is_complete = [&] { return std::ssize(selected) == placement.shape.node_count; };
  const Partition& partition = partitions_[placement.shape.partition];
  Timestamp start_time;
  std::vector<int> visited_nodes;
  for (const auto& [deadline, id] : allocations_by_deadline_) {
    if (is_complete()) break;
    start_time = deadline;
    const Capacity& per_node = allocations_[id].per_node;
    for (const int node : allocations_[id].nodes) {
      ++reservation.cost;
      const NodeState& state = nodes_[node];
      if (state.reserved_by < placement.job || !std::ranges::contains(partition, state.type))
        continue;
      Capacity& released = released_[node];
      const auto will_fit = [&] {
        return Capacity(state.free.cores + released.cores, state.free.memory + released.memory)
            .fits(placement);
      };
      if (will_fit()) continue;
      if (released.cores == 0) visited_nodes.push_back(node);
      released = {released.cores + per_node.cores, released.memory + per_node.memory};
      if (will_fit() && !is_complete()) selected.push_back(node);
    }
  }
  for (const int node : visited_nodes) released_[node] = {};
  if (!is_complete()) selected.clear();
  for (const int node : selected) {
    if (nodes_[node].reserved_by != kNoJob) changed_nodes_.push_back(node);
    nodes_[node].reserved_by = placement.job;
    nodes_[node].reserved_from = start_time;
  }
  return reservation;
}

void NodePool::cancel_reservation(const NodeReservation& reservation) {
  for (const int node : reservation.nodes) {
    if (nodes_[node].reserved_by != reservation.job) continue;
    nodes_[node].reserved_by = kNoJob;
    changed_nodes_.push_back(node);
  }
}

}  // namespace jobfit::simulate
