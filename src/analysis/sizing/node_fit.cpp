#include "analysis/sizing/node_fit.hpp"

#include "base/format.hpp"
#include "base/text.hpp"

namespace jobfit {
namespace {

void lower_request(MemoryRequest& request, Bytes size) {
  if (request.limit == request.request) request.limit = size;
  request.request = size;
}

}  // namespace

void fit_to_nodes(Recommendation& recommendation, const NodeSizes& nodes,
                  const NodeFitOptions& options) {
  MemoryRequest& request = recommendation.memory_request;
  const int cores_per_node = (std::max(options.cores, 1) + request.nodes - 1) / request.nodes;
  const auto count_fitting = [&](Bytes total) {
    return nodes.count_fitting({total / request.nodes, cores_per_node});
  };
  const auto max_per_node = nodes.get_max_request(cores_per_node);
  Bytes min_request = options.min_request;
  if (options.follows_kill && max_per_node) {
    // The demand of a killed job is unknown, so trim the increase only to fit the largest node.
    min_request =
        std::max(min_request, std::min(request.request, *max_per_node * request.nodes * 0.9));
  }

  for (const NodeType& type : nodes.types()) {
    const Bytes rounded = compute_whole_node_request(type) * request.nodes;
    const Bytes trimmed =
        rounded >= min_request ? rounded : round_down(type.usable, kMiB * 64) * request.nodes;
    if (trimmed < min_request || trimmed >= request.request || count_fitting(trimmed) == 0 ||
        count_fitting(trimmed) * 2 < count_fitting(request.request) * 3) {
      continue;
    }
    lower_request(request, trimmed);
    recommendation.reason +=
        fmt(" The margin is reduced so that the job fits a node of {}.", type.memory);
    break;
  }
  if (options.min_capped_request && max_per_node) {
    const Bytes cap =
        std::max(round_down(*max_per_node, kMiB) * request.nodes, *options.min_capped_request);
    if (request.request > cap) {
      recommendation.bound_reason =
          fmt("No node gives more than {}, which may not be enough.", *max_per_node);
      recommendation.reason += " " + recommendation.bound_reason;
      lower_request(request, cap);
    }
  }

  const int fitting_count = count_fitting(request.request);
  recommendation.fitting_node_count = fitting_count;
  if (fitting_count > 0) {
    recommendation.fit_description =
        fmt("{} of {} can take it.", fitting_count, format_count(nodes.count_nodes(), "node"));
  } else if (max_per_node) {
    recommendation.fit_description =
        fmt("No node can take it: the largest gives {}.", *max_per_node);
  } else {
    recommendation.fit_description = fmt("No node can take it: none has {} cores.", cores_per_node);
  }
}

}  // namespace jobfit
