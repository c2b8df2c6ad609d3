#include "analysis/sizing/error_sizing.hpp"

#include "model/node_count.hpp"
#include "model/request_rounding.hpp"

namespace jobfit {

std::optional<std::string> describe_oversized_allocation(const JobAttempt& job,
                                                         const DemandEstimate& demand,
                                                         const NodeSizes& nodes) {
  if (!demand.refused_demand || !demand.has_unresolved_kill()) return std::nullopt;
  const Bytes per_node = *demand.refused_demand / get_node_count(job);
  const auto max_request = nodes.get_max_request();
  if (!max_request || per_node <= *max_request) return std::nullopt;
  return fmt(
      "No node has {} (the largest gives {}). Check the dimensions of the array or matrix that it "
      "creates.",
      per_node, *max_request);
}

std::optional<RequestLowerBound> compute_error_lower_bound(const DemandEstimate& demand) {
  if (demand.refused_demand && demand.has_unresolved_kill()) {
    const Bytes size = round_request(add_headroom(*demand.refused_demand));
    return RequestLowerBound{
        size, size,
        fmt("With the allocation that was refused it would have held {}, and it may need more "
            "later.",
            *demand.refused_demand)};
  }
  if (demand.setting_demand && !demand.completed_allocation) {
    return RequestLowerBound{*demand.setting_demand, *demand.setting_demand,
                             "That is enough for the higher value of the program's own limit."};
  }
  return std::nullopt;
}

}  // namespace jobfit
