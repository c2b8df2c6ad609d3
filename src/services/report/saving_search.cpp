#include "services/report/saving_search.hpp"

#include "model/attempt_matching.hpp"
#include "model/name_pattern.hpp"
#include "query/report/job_list.hpp"
#include "services/report/saving.hpp"

namespace jobfit {
namespace {

using Candidates = std::vector<const SavingCandidate*>;

// What a search ranks: one kind, or all kinds of one user.
struct RankedGroup {
  Candidates candidates;
  double max_freed_gib_hours = 0;
  std::vector<Saving> savings;  // Largest first.
  double freed_gib_hours = 0;
};

// Engines sum in different orders, so the precision is reduced to hide rounding errors.
float make_rank(double value) { return -static_cast<float>(value); }

std::vector<RankedGroup> make_groups(std::span<const SavingCandidate> candidates) {
  std::vector<RankedGroup> groups;
  for (const SavingCandidate& candidate : candidates) {
    const double max_freed_gib_hours = compute_max_freed_gib_hours(candidate);
    if (max_freed_gib_hours <= 0) continue;
    if (groups.empty() || groups.back().candidates.front()->kind.user != candidate.kind.user) {
      groups.emplace_back();
    }
    groups.back().candidates.push_back(&candidate);
    groups.back().max_freed_gib_hours += max_freed_gib_hours;
  }
  std::ranges::stable_sort(
      groups, {}, [](const RankedGroup& group) { return make_rank(group.max_freed_gib_hours); });
  return groups;
}

Candidates select_issue_candidates(std::span<const SavingCandidate> candidates, size_t max_count) {
  Candidates selected;
  for (const SavingCandidate& candidate : candidates) {
    if (candidate.issue_core_hours) selected.push_back(&candidate);
  }
  // A kind with few runs in the period may have too few in its history.
  std::ranges::stable_sort(selected, {}, [](const SavingCandidate* candidate) {
    return std::pair(candidate->run_count < kMinSavingRunCount,
                     make_rank(candidate->issue_core_hours.value_or(0)));
  });
  selected.resize(std::min(selected.size(), max_count));
  return selected;
}

// The core-hours that a change would free, or that timeouts have lost.
double compute_core_hours_at_stake(const Saving& saving, const ResourceDemand& demand) {
  const auto lost_run_count = static_cast<double>(demand.timeout_count + demand.hung_count);
  const Seconds lost_time = demand.timed_out_at.value_or(demand.run_time.value_or(Seconds()));
  return saving.freed_core_hours +
         lost_run_count * saving.cores.value_or(1) * (lost_time / std::chrono::hours(1));
}

// Other attempts, and jobs of other clusters, may share the key of the latest run.
bool is_latest_run(const JobAttempt& job, const JobKind& kind, const KindHistory& history) {
  return get_last_seen(job) == history.last_time &&
         kind == JobKind{job.user, hash_name_pattern(job.name), job.scheduler,
                         job.cores.get_reserved(), job.nodes.value_or(1)};
}

// Computes the savings of candidates in batches, since each batch takes two queries.
class SavingEvaluator {
 public:
  SavingEvaluator(Engine& engine, RequestAdvisor& advisor, const KindHistories* all_histories)
      : engine_(engine), advisor_(advisor), all_histories_(all_histories) {}

  // Of `batch`, only the memory changes are computed. Every call must have the same
  // `issue_candidates`.
  Result<> evaluate(Candidates batch, const Candidates& issue_candidates) {
    batch.append_range(issue_candidates);
    std::erase_if(batch, [&](auto* candidate) { return !results_.try_emplace(candidate).second; });
    if (batch.empty()) return {};
    if (all_histories_ != nullptr) return evaluate_with(batch, issue_candidates, *all_histories_);
    return query_kind_histories(engine_, batch).and_then([&](const KindHistories& histories) {
      return evaluate_with(batch, issue_candidates, histories);
    });
  }

  // Sets the savings of `group`, whose candidates must have been evaluated.
  void fill_group(RankedGroup& group) const {
    for (const SavingCandidate* candidate : group.candidates) {
      const std::optional<Saving>& saving = results_.at(candidate).saving;
      if (!saving || !saving->has_memory_change) continue;
      group.savings.push_back(*saving);
      group.freed_gib_hours += saving->freed_gib_hours;
    }
    std::ranges::stable_sort(
        group.savings, {}, [](const Saving& saving) { return make_rank(saving.freed_gib_hours); });
  }

  // The changes of `candidates` that leave the memory as it is, by the core-hours at stake.
  std::vector<Saving> list_other_savings(Candidates candidates) const {
    std::ranges::stable_sort(candidates, {}, [&](const SavingCandidate* candidate) {
      return make_rank(results_.at(candidate).core_hours_at_stake);
    });
    std::vector<Saving> savings;
    for (const SavingCandidate* candidate : candidates) {
      const std::optional<Saving>& saving = results_.at(candidate).saving;
      if (saving && !saving->has_memory_change) savings.push_back(*saving);
    }
    return savings;
  }

 private:
  struct Evaluation {
    std::optional<Saving> saving;
    double core_hours_at_stake = 0;
  };

  Result<> evaluate_with(const Candidates& batch, const Candidates& issue_candidates,
                         const KindHistories& histories) {
    std::multimap<JobKey, const SavingCandidate*> by_latest_key;
    for (const SavingCandidate* candidate : batch) {
      const auto history = histories.find(candidate->kind);
      if (history == histories.end() || history->second.run_count < kMinSavingRunCount) continue;
      if (may_change_memory(*candidate, history->second) ||
          std::ranges::contains(issue_candidates, candidate))
        by_latest_key.emplace(history->second.latest_key, candidate);
    }
    const auto records =
        find_records(engine_, {}, std::vector(std::from_range, by_latest_key | std::views::keys));
    if (!records) return propagate_error(records);
    std::multimap<std::string_view, const JobRecord*> records_by_user;
    for (const JobRecord& record : *records) records_by_user.emplace(record.job.user, &record);
    for (const auto& [key, candidate] : by_latest_key) {
      const KindHistory& history = histories.at(candidate->kind);
      const auto [first, last] = records_by_user.equal_range(candidate->kind.user);
      const auto latest = std::find_if(first, last, [&](const auto& entry) {
        return is_latest_run(entry.second->job, candidate->kind, history);
      });
      if (latest == last) continue;
      auto& [saving, core_hours_at_stake] = results_[candidate];
      saving = make_saving(*candidate, histories, *latest->second, advisor_);
      if (saving)
        core_hours_at_stake = compute_core_hours_at_stake(*saving, history.demand.resources);
    }
    return {};
  }

  Engine& engine_;
  RequestAdvisor& advisor_;
  const KindHistories* all_histories_;
  std::map<const SavingCandidate*, Evaluation> results_;
};

// Evaluates `groups` in the order of their upper bounds, until no other can be among the first
// `max_count`. Returns those, in descending order. Also evaluates `issue_candidates`.
Result<std::vector<RankedGroup>> select_top_groups(std::span<RankedGroup> groups, size_t max_count,
                                                   const Candidates& issue_candidates,
                                                   SavingEvaluator& evaluator) {
  constexpr size_t kBatchGrowthFactor = 4;
  std::vector<RankedGroup> top;
  size_t batch_size = max_count * 2 + 4;
  do {
    const auto next = groups.first(std::min(batch_size, groups.size()));
    groups = groups.subspan(next.size());
    batch_size *= kBatchGrowthFactor;
    Candidates batch;
    for (const RankedGroup& group : next) batch.append_range(group.candidates);
    if (const auto evaluated = evaluator.evaluate(std::move(batch), issue_candidates); !evaluated)
      return propagate_error(evaluated);
    for (RankedGroup& group : next) {
      evaluator.fill_group(group);
      if (!group.savings.empty()) top.push_back(std::move(group));
    }
    std::ranges::stable_sort(
        top, {}, [](const RankedGroup& group) { return make_rank(group.freed_gib_hours); });
    if (top.size() < max_count) continue;
    top.resize(max_count);
    groups = {groups.begin(), std::ranges::find_if(groups, [&](const RankedGroup& group) {
                return top.empty() || group.max_freed_gib_hours <= top.back().freed_gib_hours;
              })};
  } while (!groups.empty());
  return top;
}

}  // namespace

Result<std::vector<Saving>> find_savings_by_user(Engine& engine, const Scope& scope,
                                                 RequestAdvisor& advisor, size_t max_count,
                                                 const KindHistories* all_histories) {
  SavingEvaluator evaluator(engine, advisor, all_histories);
  auto candidates = find_saving_candidates(engine, scope);
  if (!candidates) return propagate_error(candidates);
  std::ranges::sort(*candidates, {}, &SavingCandidate::kind);
  std::vector<RankedGroup> groups = make_groups(*candidates);
  const Candidates issue_candidates = select_issue_candidates(*candidates, max_count * 2 + 20);
  auto top = select_top_groups(groups, max_count, issue_candidates, evaluator);
  if (!top) return propagate_error(top);

  std::vector<Saving> savings;
  for (const RankedGroup& group : *top) {
    for (Saving saving : group.savings) {
      saving.user_change_count = std::ssize(group.savings);
      saving.user_freed_gib_hours = group.freed_gib_hours;
      savings.push_back(std::move(saving));
    }
  }
  savings.append_range(evaluator.list_other_savings(issue_candidates) |
                       std::views::take(max_count));
  return savings;
}

}  // namespace jobfit
