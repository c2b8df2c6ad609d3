#include "services/digest/covering_request.hpp"

#include "model/request_rounding.hpp"

namespace jobfit {
namespace {

// Whether the directive for `request` depends on the core count, as that of --mem-per-cpu does.
bool is_request_per_core(const JobRecord& record, const MemoryRequest& request,
                         const Config& config) {
  const auto scheduler = record.job.scheduler;
  if (!scheduler || record.evidence.workflow_manager) return false;
  MemoryRequest wider = request;
  wider.cores *= 2;
  if (wider.memory_core_count) *wider.memory_core_count *= 2;
  return format_memory_directive(*scheduler, wider, config) !=
         format_memory_directive(*scheduler, request, config);
}

}  // namespace

RunRecommendation select_covering_request(std::span<const RunRecommendation> recommendations,
                                          const Config& config) {
  RunRecommendation result = *std::ranges::max_element(
      recommendations, {},
      [](const RunRecommendation& entry) { return entry.recommendation.memory_request.request; });
  MemoryRequest& request = result.recommendation.memory_request;
  const bool is_per_core = is_request_per_core(*result.record, request, config);
  for (const RunRecommendation& entry : recommendations) {
    const MemoryRequest& other = entry.recommendation.memory_request;
    const double node_factor = result.record->job.scheduler ? 1.0 * request.nodes / other.nodes : 1;
    const double factor =
        std::max(node_factor, is_per_core ? 1.0 * request.cores / other.cores : 1);
    for (const auto size : {&MemoryRequest::request, &MemoryRequest::limit}) {
      const Bytes needed = factor > 1 ? round_request(other.*size * factor) : other.*size;
      request.*size = std::max(request.*size, needed);
    }
  }
  return result;
}

}  // namespace jobfit
