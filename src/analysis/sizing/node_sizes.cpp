#include "analysis/sizing/node_sizes.hpp"

#include <map>

#include "base/text.hpp"
#include "schedulers/traits.hpp"

namespace jobfit {
namespace {

// The OS uses part of a node's memory, and LSF and Torque schedule by the remainder.
constexpr double kUsableFraction = 0.97;
constexpr int kMaxNodeCount = 1'000'000;

bool has_cores(const NodeType& type, int cores) { return type.cores.value_or(cores) >= cores; }

Result<> set_node_field(NodeType& type, std::string_view key, std::string_view value) {
  if (key == "memory" || key == "usable") {
    const auto size = parse_bytes(value);
    if (!size) return propagate_error(size);
    (key == "memory" ? type.memory : type.usable) = *size;
  } else if (key == "count" || key == "cores") {
    const int number = parse_number<int>(value).value_or(0);
    if (number < 1 || number > kMaxNodeCount)
      return make_error("{} must be an integer from 1 to 1000000", key);
    (key == "count" ? type.count : type.cores.emplace()) = number;
  } else if (key == "queues") {
    for (const std::string_view queue : split(value, ',')) type.queues.emplace_back(queue);
  } else if (key == "gpus") {
    for (const std::string_view name : split(value, ',')) type.gpu_types.emplace_back(name);
  } else {
    return make_error("unknown key '{}'; expected count, cores, memory, usable, queues or gpus",
                      key);
  }
  return {};
}

}  // namespace

NodeSizes NodeSizes::from_nodes(std::span<const Node> nodes, Scheduler scheduler) {
  const bool is_all_usable = get_traits(scheduler).lists_usable_node_memory;
  // A listing may name a node once for each of its queues.
  std::map<std::string_view, Node> by_name;
  for (const Node& node : nodes) {
    if (node.memory <= Bytes()) continue;
    const auto [entry, is_new] = by_name.try_emplace(node.name, node);
    if (!is_new) std::ranges::copy(node.queues, std::back_inserter(entry->second.queues));
  }
  // Identical nodes differ by a few MiB, so a type has the minimum memory of its nodes.
  std::map<std::tuple<std::int64_t, std::optional<int>, std::vector<std::string>>, NodeType> types;
  for (auto& [name, node] : by_name) {
    std::ranges::sort(node.queues);
    node.queues.erase(std::ranges::unique(node.queues).begin(), node.queues.end());
    NodeType& type = types[{node.memory->count() / (kMiB * 64).count(), node.cores, node.queues}];
    if (type.memory == Bytes()) type = {0, node.cores, *node.memory, {}, node.queues};
    ++type.count;
    for (const std::string& gpu_type : node.gpu_types) {
      if (!std::ranges::contains(type.gpu_types, gpu_type)) type.gpu_types.push_back(gpu_type);
    }
    type.memory = std::min(type.memory, *node.memory);
    type.usable = type.memory * (is_all_usable ? 1 : kUsableFraction);
  }
  NodeSizes sizes;
  for (auto& [key, type] : types) sizes.types_.push_back(std::move(type));
  return sizes;
}

Result<NodeSizes> NodeSizes::parse_lines(std::span<const std::string> lines) {
  NodeSizes sizes;
  for (const std::string& line : lines) {
    NodeType type;
    for (std::string_view field : split_words(line)) {
      const std::string key = to_lower(consume_until(field, '='));
      const Result<> result = set_node_field(type, key, field);
      if (!result) return make_error("in \"{}\": {}", line, result.error().message);
    }
    if (type.memory == Bytes())
      return make_error("\"{}\" has no memory size, such as memory=128G", line);
    if (type.usable == Bytes()) type.usable = type.memory * kUsableFraction;
    sizes.types_.push_back(std::move(type));
  }
  std::ranges::stable_sort(sizes.types_, {}, &NodeType::memory);
  return sizes;
}

std::vector<std::string> NodeSizes::format_lines() const {
  std::vector<std::string> lines;
  for (const NodeType& type : types_) {
    std::string line = fmt("count={} memory={}K usable={}K", type.count, type.memory.count() / 1024,
                           type.usable.count() / 1024);
    if (type.cores > 0) line += fmt(" cores={}", *type.cores);
    if (!type.queues.empty()) line += " queues=" + join(type.queues, ",");
    if (!type.gpu_types.empty()) line += " gpus=" + join(type.gpu_types, ",");
    lines.push_back(std::move(line));
  }
  return lines;
}

NodeSizes NodeSizes::filter_by_queue(std::string_view queues) const {
  const auto requested = split(queues, ',');
  NodeSizes filtered;
  bool has_match = false;
  for (const NodeType& type : types_) {
    const bool is_match = std::ranges::find_first_of(type.queues, requested) != type.queues.end();
    has_match |= is_match;
    if (is_match || type.queues.empty()) filtered.types_.push_back(type);
  }
  return has_match ? filtered : *this;
}

int NodeSizes::count_fitting(PerNodeRequest request) const {
  int count = 0;
  for (const NodeType& type : types_) {
    if (has_cores(type, request.cores) && type.usable >= request.memory) {
      count = std::min(count + type.count, kMaxNodeCount);
    }
  }
  return count;
}

std::optional<int> NodeSizes::get_max_cores() const {
  std::optional<int> max_cores;
  for (const NodeType& type : types_) {
    if (!type.cores) return std::nullopt;
    max_cores = std::max(max_cores, type.cores);
  }
  return max_cores;
}

std::optional<Bytes> NodeSizes::get_max_request(int cores) const {
  std::optional<Bytes> max_request;
  for (const NodeType& type : types_) {
    if (has_cores(type, cores)) max_request = std::max(max_request, std::optional(type.usable));
  }
  return max_request;
}

const NodeType* NodeSizes::find_near_miss(PerNodeRequest request, double margin) const {
  const NodeType* near_miss = nullptr;
  for (const NodeType& type : types_) {
    const bool is_near_miss =
        type.usable < request.memory && request.memory <= type.usable * margin;
    if (is_near_miss && has_cores(type, request.cores)) near_miss = &type;
  }
  return near_miss;
}

Bytes compute_whole_node_request(const NodeType& type) {
  const Bytes max_request = std::min(type.usable, type.memory * 0.96);
  const Bytes step = max_request >= kGiB * 100 ? kGiB * 4 : (max_request >= kGiB * 8 ? kGiB : kMiB);
  return round_down(max_request, step);
}

}  // namespace jobfit
