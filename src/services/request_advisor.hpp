#pragma once

#include "analysis/explain/explanation.hpp"
#include "store/user_model.hpp"

namespace jobfit {

enum class HistoryAccess { allowed, denied };

// Loads what recommend_resources needs for attempts that have run: each owner's model and the sizes
// of the nodes, once each. A store that cannot be read has no history. Thread-safe.
class RequestAdvisor {
 public:
  using NodeLoader = std::function<NodeSizes(std::optional<Scheduler>)>;

  // `load_nodes` defaults to get_current_node_sizes, or to the cache if `spool_scan` is bounded.
  RequestAdvisor(const Path& store, const Config& config, SpoolScan spool_scan = SpoolScan::full,
                 NodeLoader load_nodes = {});

  // `explain`, with the recommendation if the job needs a new request. `sibling_demand` is that of
  // its whole array or workflow step, or null.
  Explanation explain_attempt(const TerminationContext& context,
                              HistoryAccess access = HistoryAccess::allowed,
                              const DemandEstimate* sibling_demand = nullptr);

  // One request for all the attempts that `demand` describes, whatever their input sizes.
  std::optional<Recommendation> recommend_for_group(JobRecord latest, const DemandEstimate& demand,
                                                    HistoryAccess access = HistoryAccess::allowed);

  // The changes to the other resources of the same attempts. `memory` is the recommendation that
  // the block of directives includes; null keeps the current memory.
  ResourceChanges recommend_changes_for_group(JobRecord latest, const DemandEstimate& demand,
                                              const Recommendation* memory,
                                              HistoryAccess access = HistoryAccess::allowed);

  // What `suggest` gives for the name of `record`, whose own demand is `demand`.
  std::optional<Recommendation> recommend_from_history(JobRecord record,
                                                       const DemandEstimate& demand);

  // Sets the directive of `recommendation`, for the workflow manager or the scheduler of `record`.
  void set_directive(Recommendation& recommendation, const JobRecord& record) const;

 private:
  const NodeSizes& get_node_sizes(std::optional<Scheduler> scheduler);
  ResourceChanges recommend_changes(const JobRecord& record, const DemandEstimate& demand,
                                    const Recommendation* memory, HistoryAccess access);
  std::optional<Recommendation> recommend(const JobRecord& record, const DemandEstimate& demand,
                                          HistoryAccess access);

  const Config& config_;
  PredictionCache predictions_;
  NodeLoader load_nodes_;
  std::mutex node_sizes_mutex_;
  std::map<std::optional<Scheduler>, NodeSizes> node_sizes_;
};

}  // namespace jobfit
