#include "services/digest/name_history.hpp"

#include <ranges>

#include "model/attempt_matching.hpp"
#include "model/name_pattern.hpp"
#include "services/jobs/related_runs.hpp"
#include "store/history/history.hpp"

namespace jobfit {
namespace {

auto find_kinds(const KindHistories& kinds, const std::string& user, std::int64_t pattern) {
  return std::ranges::subrange(kinds.lower_bound({user, pattern}),
                               kinds.lower_bound({user, pattern + 1}));
}

std::optional<Timestamp> get_run_time(const SampledRun& run) {
  return get_last_seen(run.attempt.job);
}

const SampledRun* find_latest_run(std::span<const SampledRun> runs, const JobKind& kind) {
  const auto latest = std::ranges::find_last_if(runs, [&](const SampledRun& run) {
    const JobAttempt& job = run.attempt.job;
    return job.scheduler == kind.scheduler && job.cores.get_reserved() == kind.cores &&
           job.nodes.value_or(1) == kind.nodes;
  });
  return latest.empty() ? nullptr : &latest.front();
}

}  // namespace

Result<NameHistories> NameHistories::load(Engine& engine, std::span<const JobName* const> names,
                                          Timestamp since, const Path& store) {
  NameHistories histories;
  histories.since_ = since;
  std::vector<const SavingCandidate*> candidates;
  for (const JobName* name : names) {
    for (const SavingCandidate& candidate : name->candidates) candidates.push_back(&candidate);
  }
  auto kinds = candidates.empty() ? KindHistories() : query_kind_histories(engine, candidates);
  if (!kinds) return propagate_error(kinds);
  histories.kinds_ = std::move(*kinds);

  std::set<JobKey> keys;
  for (const JobName* name : names) {
    for (const RunSample& sample : name->samples)
      keys.insert({sample.latest_key, sample.largest_key});
    for (const std::int64_t pattern : name->patterns) {
      for (const auto& [kind, history] : find_kinds(histories.kinds_, name->user, pattern))
        keys.insert(history.latest_key);
    }
  }
  auto jobs = find_jobs_by_key(store, keys);
  if (!jobs) return propagate_error(jobs);
  for (StoredJob& stored : *jobs) {
    auto& runs = histories.runs_[{stored.job.user, hash_name_pattern(stored.job.name)}];
    const DemandEstimate demand = stored.demand;
    runs.emplace_back(make_loaded_attempt(std::move(stored)), demand);
  }
  std::vector<LoadedAttempt*> kills;
  for (std::vector<SampledRun>& runs : histories.runs_ | std::views::values) {
    std::ranges::stable_sort(runs, {}, get_run_time);
    for (SampledRun& run : runs) {
      if (needs_related_runs(run.attempt)) kills.push_back(&run.attempt);
    }
  }
  RelatedRunIndex index;
  add_related_runs(kills, index, store);
  return histories;
}

NameHistory NameHistories::get_history(const JobName& name) const {
  NameHistory result;
  for (const std::int64_t pattern : name.patterns) {
    const auto runs = runs_.find({name.user, pattern});
    if (runs == runs_.end()) continue;  // They were removed after the queries.
    for (const SampledRun& run : runs->second) {
      if (get_run_time(run) >= since_) result.runs.push_back(&run);
    }
    for (const auto& [kind, history] : find_kinds(kinds_, name.user, pattern)) {
      if (const SampledRun* latest = find_latest_run(runs->second, kind))
        result.kinds.push_back({kind, &history, latest});
    }
  }
  std::ranges::stable_sort(result.runs, {},
                           [](const SampledRun* run) { return get_run_time(*run); });
  return result;
}

}  // namespace jobfit
