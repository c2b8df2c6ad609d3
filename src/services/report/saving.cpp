#include "services/report/saving.hpp"

#include <climits>

#include "analysis/usage/waste.hpp"
#include "base/text.hpp"

namespace jobfit {
namespace {

// Runs that need this multiple of a kind's peak are probably a different workload.
constexpr double kLargerRunFactor = 2;

// Empty if `history` is enough to recommend less memory.
std::string_view explain_retained_memory(const KindHistory& history) {
  if (history.job_count < kMinSavingRunCount)
    return "Too few runs have a known peak, so keep the memory request.";
  if (history.demand.has_unresolved_kill())
    return "It was killed for memory, and has not yet completed with more.";
  if (!history.demand.completed_allocation)
    return "No run completed, so its full peak is unknown: keep the memory request.";
  return {};
}

std::string describe_allocation(const JobKind& kind) {
  const std::string cores = kind.cores ? format_count(*kind.cores, "core") : "unknown cores";
  return kind.nodes > 1 ? fmt("{} of {} nodes", cores, kind.nodes) : cores;
}

// Empty if `request` also fits the runs of the same name on other cores or nodes.
std::string describe_larger_runs(const JobKind& kind, const KindHistories& histories,
                                 Bytes request) {
  const auto kinds = std::ranges::subrange(
      histories.lower_bound({kind.user, kind.name_pattern, kind.scheduler}),
      histories.upper_bound({kind.user, kind.name_pattern, kind.scheduler, INT_MAX, INT_MAX}));
  const auto get_demand = [](const KindHistories::value_type& entry) {
    return std::max(entry.second.demand.required, entry.second.demand.killed_at);
  };
  const auto& largest = *std::ranges::max_element(kinds, {}, get_demand);
  if (largest.first == kind || get_demand(largest) <= request) return {};
  return fmt("Use it only for runs on {}: those on {} needed {}.", describe_allocation(kind),
             describe_allocation(largest.first), *get_demand(largest));
}

}  // namespace

Bytes compute_mean_request(const SavingCandidate& candidate) {
  if (candidate.elapsed <= Seconds()) return {};
  return kKiB *
         std::round(candidate.reserved_gib_hours / compute_gib_hours(kKiB, candidate.elapsed));
}

// Runs from before the kind's history may have needed more than `request`.
double compute_freed_gib_hours(const SavingCandidate& candidate, Bytes request) {
  const Bytes needed = std::max(request, candidate.demand.required.value_or(Bytes()));
  if (needed >= compute_mean_request(candidate) * kMaxRequestFraction) return 0;
  return candidate.reserved_gib_hours - compute_gib_hours(needed, candidate.elapsed);
}

double compute_max_freed_gib_hours(const SavingCandidate& candidate) {
  return compute_freed_gib_hours(candidate, candidate.demand.killed_at.value_or(Bytes()));
}

bool may_change_memory(const SavingCandidate& candidate, const KindHistory& history) {
  return explain_retained_memory(history).empty() && compute_max_freed_gib_hours(candidate) > 0 &&
         compute_freed_gib_hours(candidate, history.demand.required.value_or(Bytes())) > 0;
}

std::optional<Saving> make_saving(const SavingCandidate& candidate, const KindHistories& histories,
                                  const JobRecord& latest, RequestAdvisor& advisor) {
  const JobKind& kind = candidate.kind;
  const KindHistory& history = histories.at(kind);
  Saving saving{.user = kind.user,
                .name = candidate.label,
                .scheduler = kind.scheduler,
                .job_count = candidate.run_count,
                .request = compute_mean_request(candidate),
                .peak = history.max_peak,
                .memory_request = {.cores = kind.cores.value_or(1), .nodes = kind.nodes},
                .has_memory_change = false,
                .cores = kind.cores,
                .time_limit = latest.job.wall_time.limit,
                .caveat = std::string(explain_retained_memory(history))};
  const auto memory = may_change_memory(candidate, history)
                          ? advisor.recommend_for_group(latest, history.demand)
                          : std::nullopt;
  if (memory)
    saving.freed_gib_hours = compute_freed_gib_hours(candidate, memory->memory_request.request);
  if (memory && saving.freed_gib_hours > 0) {
    saving.has_memory_change = true;
    saving.job_count = candidate.job_count;
    saving.memory_request = memory->memory_request;
    saving.caveat = describe_larger_runs(kind, histories, memory->memory_request.request);
  } else if (saving.caveat.empty()) {
    saving.caveat = describe_larger_runs(kind, histories, history.max_peak * kLargerRunFactor);
  }
  saving.changes = advisor.recommend_changes_for_group(
      latest, history.demand, saving.has_memory_change ? &*memory : nullptr);
  if (const auto cores = saving.changes.cores; cores && cores < saving.cores)
    saving.freed_core_hours = candidate.core_hours * (*saving.cores - *cores) / *saving.cores;
  if (!saving.has_memory_change && saving.changes.reasons.empty()) return std::nullopt;
  return saving;
}

}  // namespace jobfit
