#include "services/digest/name_advice.hpp"

#include <ranges>

#include "model/request_change.hpp"
#include "model/usage.hpp"
#include "services/digest/covering_request.hpp"
#include "services/report/saving.hpp"

namespace jobfit {
namespace {

bool has_same_allocation(const JobKind& kind, const JobAttempt& job) {
  return kind.cores == job.cores.get_reserved() && kind.nodes == job.nodes.value_or(1);
}

// Runs on other cores or nodes than the latest bound the memory and the time, but say nothing about
// its cores.
DemandEstimate merge_name_demand(const NameHistory& history) {
  const JobAttempt& latest = history.runs.back()->attempt.job;
  DemandEstimate total;
  const auto merge = [&](DemandEstimate demand, bool has_latest_allocation) {
    if (!has_latest_allocation) {
      demand.resources = {.run_time = demand.resources.run_time,
                          .completed_time = demand.resources.completed_time};
    }
    merge_demand(total, demand);
  };
  for (const SampledKind& kind : history.kinds)
    merge(kind.history->demand, has_same_allocation(kind.kind, latest));
  for (const SampledRun* run : history.runs) merge(run->demand, false);
  return total;
}

// Collects what the other commands recommend for the runs of one name.
class RecommendationCollector {
 public:
  RecommendationCollector(const NameHistory& history, const AdviceContext& context)
      : history_(history), context_(context) {}

  // Returns whether `report --changes` lowers the memory of any kind of `name`.
  bool add_savings(const JobName& name) {
    bool has_saving = false;
    for (const SavingCandidate& candidate : name.candidates) {
      const auto kind = std::ranges::find(history_.kinds, candidate.kind, &SampledKind::kind);
      if (kind == history_.kinds.end()) continue;
      const JobRecord& latest = kind->latest->attempt;
      const auto saving =
          make_saving(candidate, context_.histories.kinds(), latest, context_.advisor);
      if (!saving || !saving->has_memory_change) continue;
      add(latest, Recommendation{.memory_request = saving->memory_request});
      has_saving = true;
    }
    return has_saving;
  }

  // A kind that has never completed would keep its request, although the name has completed.
  void add_kinds(const DemandEstimate& name_demand) {
    for (const SampledKind& kind : history_.kinds) {
      DemandEstimate demand = kind.history->demand;
      if (!demand.completed_allocation)
        demand.completed_allocation = name_demand.completed_allocation;
      const JobRecord& latest = kind.latest->attempt;
      add(latest, context_.advisor.recommend_for_group(latest, demand));
    }
  }

  // Returns whether `why` gives a new request for any killed run, and sets `last_kill`.
  bool add_runs(std::optional<KilledJob>& last_kill) {
    bool has_kill_fix = false;
    std::set<std::string_view> names;
    for (const SampledRun* run : history_.runs | std::views::reverse) {
      const LoadedAttempt& attempt = run->attempt;
      if (names.insert(attempt.job.name).second)
        add(attempt, context_.advisor.recommend_from_history(attempt, run->demand));
      Explanation explanation = context_.advisor.explain_attempt(make_termination_context(attempt));
      if (was_killed_for_memory(attempt, explanation.verdict)) {
        if (!last_kill) last_kill = {attempt.job.id, explanation.headline};
        has_kill_fix |= explanation.recommendation.has_value();
      }
      add(attempt, std::move(explanation.recommendation));
    }
    return has_kill_fix;
  }

  // Needs at least one recommendation.
  Recommendation make_covering_recommendation() const {
    auto [record, recommendation] = select_covering_request(recommendations_, context_.config);
    context_.advisor.set_directive(recommendation, *record);
    return recommendation;
  }

 private:
  void add(const JobRecord& record, std::optional<Recommendation> recommendation) {
    if (recommendation) recommendations_.emplace_back(&record, std::move(*recommendation));
  }

  const NameHistory& history_;
  const AdviceContext& context_;
  std::vector<RunRecommendation> recommendations_;
};

// Sums the fields from which compute_freed_gib_hours computes.
SavingCandidate sum_candidates(const JobName& name) {
  SavingCandidate total;
  for (const SavingCandidate& candidate : name.candidates) {
    total.run_count += candidate.run_count;
    total.reserved_gib_hours += candidate.reserved_gib_hours;
    total.elapsed += candidate.elapsed;
  }
  return total;
}

// Whether the owner has already lowered the request of `latest` to about `request`.
bool is_already_lowered(const SampledRun& latest, Bytes request) {
  const auto current = latest.attempt.job.memory.get_reserved();
  return current && !latest.demand.killed_at && request >= *current * kMaxRequestFraction;
}

NameAdvice describe_runs(const JobName& name, const NameHistory& history) {
  const SavingCandidate total = sum_candidates(name);
  NameAdvice advice{.label = name.label,
                    .patterns = name.patterns,
                    .latest = history.runs.back()->attempt.job,
                    .run_count = total.run_count,
                    .kill_count = name.count_kills()};
  if (total.elapsed > Seconds()) advice.mean_request = compute_mean_request(total);
  for (const SampledKind& kind : history.kinds) {
    if (kind.history->max_peak > Bytes())
      advice.peak = std::max(advice.peak, std::optional(kind.history->max_peak));
  }
  for (const SampledRun* run : history.runs) {
    if (const auto peak = select_peak(run->attempt.job))
      advice.peak = std::max(advice.peak, std::optional(peak->value));
  }
  return advice;
}

}  // namespace

std::optional<NameAdvice> make_name_advice(const JobName& name, double min_freed_gib_hours,
                                           const AdviceContext& context) {
  const NameHistory history = context.histories.get_history(name);
  if (history.runs.empty()) return std::nullopt;
  const SampledRun& latest = *history.runs.back();
  const DemandEstimate demand = merge_name_demand(history);
  NameAdvice advice = describe_runs(name, history);
  advice.killed_at = demand.killed_at;

  RecommendationCollector collector(history, context);
  const bool has_saving = collector.add_savings(name) && !demand.has_unresolved_kill();
  const bool has_kill_fix = collector.add_runs(advice.last_kill);
  std::optional<Recommendation> memory;
  if (has_saving || has_kill_fix) {
    collector.add_kinds(demand);
    memory = collector.make_covering_recommendation();
    advice.request = memory->memory_request.request;
    const double freed = compute_freed_gib_hours(sum_candidates(name), *advice.request);
    if (has_saving && freed >= min_freed_gib_hours && !is_already_lowered(latest, *advice.request))
      advice.freed_gib_hours = freed;
  }
  if (advice.freed_gib_hours <= 0 && !has_kill_fix) advice.request.reset();
  const Recommendation* memory_change = advice.request ? &*memory : nullptr;
  if (!history.kinds.empty()) {
    advice.changes =
        context.advisor.recommend_changes_for_group(latest.attempt, demand, memory_change);
  } else if (memory_change != nullptr) {
    advice.changes.directives.append_range(memory_change->directive);
  }
  return advice;
}

std::vector<AdviceRow> make_advice_rows(const NameAdvice& advice, const AdviceRow& mail) {
  const JobAttempt& job = advice.latest;
  std::vector<AdviceRow> rows;
  const auto add_rows = [&](AdvisedResource resource, std::int64_t previous,
                            std::int64_t suggested) {
    if (previous == suggested) return;
    for (const std::int64_t pattern : advice.patterns) {
      rows.push_back({mail.time, mail.recipient, mail.is_for_manager, job.user, job.group,
                      job.account, job.queue, job.cluster, job.id, advice.label, pattern, resource,
                      previous, suggested});
    }
  };
  const auto previous_request =
      advice.freed_gib_hours > 0 ? advice.mean_request : job.memory.get_reserved();
  if (advice.request && previous_request && !is_same_request(advice.request, previous_request))
    add_rows(AdvisedResource::memory, previous_request->count(), advice.request->count());
  if (const auto cores = job.cores.get_reserved(); cores && advice.changes.cores)
    add_rows(AdvisedResource::cores, *cores, *advice.changes.cores);
  if (job.wall_time.limit && advice.changes.time_limit) {
    add_rows(AdvisedResource::time, std::llround(job.wall_time.limit->count()),
             std::llround(advice.changes.time_limit->count()));
  }
  return rows;
}

}  // namespace jobfit
