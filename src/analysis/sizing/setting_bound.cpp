#include "analysis/sizing/setting_bound.hpp"

#include "base/string_scanning.hpp"

namespace jobfit {
namespace {

// Whether the job has set its heap, or stopped running Java, since the runs with a default heap.
bool has_left_default_heap(const SizingInput& input, const DemandEstimate& demand,
                           const predict::RecentRunSummary& runs) {
  if (input.lower_bound.sets_heap) return true;
  if (input.job.state != State::completed || !input.job.measured_peak || input.demand == nullptr)
    return false;
  return !demand.default_heap_request || (runs.setting_request && !runs.default_heap_request);
}

}  // namespace

RequestLowerBound compute_setting_bound(const SizingInput& input, std::optional<Bytes> allocation,
                                        bool follows_kill) {
  const DemandEstimate demand = input.demand != nullptr ? *input.demand : DemandEstimate();
  const predict::RecentRunSummary runs =
      input.prediction != nullptr ? input.prediction->recent_runs : predict::RecentRunSummary();
  const auto limit = std::max(input.job.memory.limit, allocation);
  const auto cap_at = [](Bytes size, std::optional<Bytes> maximum) {
    return std::min(size, maximum.value_or(size));
  };

  const bool is_measured = input.job.measured_peak && demand.completed_allocation;
  Bytes setting = coalesce_values(demand.setting_request,
                                  is_measured ? std::optional<Bytes>() : runs.setting_request)
                      .value_or(Bytes());
  if (follows_kill) setting = cap_at(setting, input.lower_bound.setting_request);
  RequestLowerBound bound{
      .request = follows_kill ? setting : cap_at(setting, coalesce_values(allocation, limit)),
      .limit = follows_kill ? setting : cap_at(setting, limit),
      .reason = "That leaves room for the heap, buffer or mapped file that it uses."};

  Bytes heap = std::max(demand.default_heap_request, runs.default_heap_request).value_or(Bytes());
  if (has_left_default_heap(input, demand, runs)) heap = cap_at(heap, limit);
  if (heap <= bound.limit) return bound;
  // Only the limit decides the heap, so a separate reservation is not raised.
  const bool has_separate_limit = get_traits(input.job.scheduler).has_separate_limit;
  return {.request = std::max(bound.request, has_separate_limit ? cap_at(heap, allocation) : heap),
          .limit = heap,
          .reason =
              "Without -Xmx, Java's heap is a fraction of the limit, and could be too small "
              "with less."};
}

}  // namespace jobfit
