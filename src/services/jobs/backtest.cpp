#include "services/jobs/backtest.hpp"

#include <future>
#include <ranges>
#include <set>

#include "formats/parse_input.hpp"
#include "schedulers/client.hpp"
#include "services/hook/review.hpp"
#include "services/node_sizes.hpp"
#include "store/history/attempts.hpp"
#include "store/history/codec.hpp"
#include "store/history/history.hpp"
#include "store/spool/spool.hpp"

namespace jobfit {
namespace {

using simulate::RecordedJob;

// Loads jobs, and owns the text that they refer to.
class HistoryLoader {
 public:
  HistoryLoader(const BacktestSettings& settings, BacktestProgress& progress)
      : settings_(settings), progress_(progress) {}

  Result<> load_store(const Path& store) {
    return for_each_stored_job(
        store, {.since = settings_.train_since}, JobOrder::submit,
        [&](const StoredJob& stored) { jobs_.push_back(make_job(stored.job, stored.demand)); });
  }

  Result<> load_files(const ParseSettings& parse_settings, BacktestResult& result) {
    // Logs overlap, so each attempt is kept serialized, to merge duplicates as `ingest` does.
    std::unordered_multimap<JobKey, std::pair<size_t, std::string>> attempts;
    JobRow previous_row;
    const auto add_record = [&](JobRecord&& record) {
      // The rows of a trace without start times have no unique key.
      const bool is_identifiable =
          !record.job.id.empty() && (record.job.scheduler || record.job.start);
      std::vector<JobRow> rows;
      rows.push_back(make_row(std::move(record)));
      auto [match, last] = attempts.equal_range(rows.front().key);
      for (; is_identifiable && match != last; ++match) {
        Codec<JobRow>::unpack(match->second.second, previous_row);
        if (!is_same_attempt(previous_row.job, rows.front().job)) continue;
        merge_row(rows, std::exchange(rows.front(), previous_row), OwnerPolicy::may_differ);
        break;
      }
      if (!is_identifiable || match == last) jobs_.emplace_back();
      if (is_identifiable && match == last)
        match = attempts.emplace(rows.front().key, std::pair(jobs_.size() - 1, ""));
      if (is_identifiable) Codec<JobRow>::pack(rows.front(), match->second.second);
      complete_rows(rows, {}, OwnerPolicy::may_differ, now());
      (is_identifiable ? jobs_[match->second.first] : jobs_.back()) =
          make_job(rows.front().job, rows.front().derived.get_demand(rows.front().job));
    };
    const RecordSink sink{
        .on_job = add_record,
        .on_error = [&](const std::string& text) { result.errors.push_back(text); },
        .on_warning = [&](const std::string& text) { result.warnings.push_back(text); }};
    for (const std::string& file : settings_.files) {
      if (auto read = parse_path(file, parse_settings, sink); !read) return read;
    }
    return {};
  }

  // Logs are in order of end time.
  std::span<const RecordedJob> sort_jobs() {
    if (!std::ranges::is_sorted(jobs_, {}, &RecordedJob::get_submit_time))
      std::ranges::stable_sort(jobs_, {}, &RecordedJob::get_submit_time);
    return jobs_;
  }

 private:
  RecordedJob make_job(const JobAttempt& job, const DemandEstimate& demand) {
    constexpr std::array kKeys{&JobAttempt::user, &JobAttempt::group, &JobAttempt::account,
                               &JobAttempt::queue, &JobAttempt::name};
    if (settings_.on_job) settings_.on_job(job, demand);
    RecordedJob recorded = simulate::make_recorded_job(job, demand);
    if (settings_.keeps_plans || settings_.keeps_attempts) recorded.id = job.id;
    recorded.queue = *strings_.insert(job.queue).first;
    if (settings_.group_by)
      recorded.label = *strings_.insert(job.*kKeys[std::to_underlying(*settings_.group_by)]).first;
    if (settings_.get_label) recorded.label = *strings_.insert(settings_.get_label(job)).first;
    recorded.is_covered = coverage_.covers_job(job);
    ++progress_.loaded_job_count;
    return recorded;
  }

  const BacktestSettings& settings_;
  BacktestProgress& progress_;
  std::vector<RecordedJob> jobs_;
  std::set<std::string> strings_;
  HookCoverage coverage_{settings_.take_over.hook};
};

// A trace names no scheduler, so only `nodes.sizes` applies to it.
NodeSizes find_site_nodes(std::span<const RecordedJob> jobs, const Config& config) {
  const auto latest = std::ranges::find_last_if(
      jobs, [](const RecordedJob& job) { return job.scheduler.has_value(); });
  return get_current_node_sizes(latest.empty() ? std::nullopt : latest.front().scheduler, config);
}

// Returns the jobs, which `loader` owns. Sets the nodes, the job count and the messages of
// `result`.
Result<std::span<const RecordedJob>> load_history(HistoryLoader& loader,
                                                  const BacktestSettings& settings,
                                                  const Config& config, BacktestResult& result) {
  const Result<> loaded =
      settings.files.empty()
          ? locate_store(settings.store, config)
                .and_then(std::bind_front(&HistoryLoader::load_store, &loader))
          : make_parse_settings(config).and_then([&](const ParseSettings& parse_settings) {
              return loader.load_files(parse_settings, result);
            });
  if (!loaded) return propagate_error(loaded);
  const auto jobs = loader.sort_jobs();
  result.nodes =
      settings.take_over.nodes.empty() ? find_site_nodes(jobs, config) : settings.take_over.nodes;
  result.job_count = std::ssize(jobs);
  return jobs;
}

// The first attempts that the guard ended in the evaluated mode, by index in the history.
std::map<size_t, const simulate::Attempt*> index_guard_kills(const BacktestResult& result,
                                                             const simulate::Workload& workload,
                                                             const HookPolicy& hook) {
  std::map<size_t, const simulate::Attempt*> guard_kills;
  const simulate::QueueMetrics* metrics =
      result.queues ? result.queues->find_mode(simulate::get_take_over_mode(hook.is_limit_kept))
                    : nullptr;
  if (metrics == nullptr) return guard_kills;
  for (const simulate::Attempt& attempt : metrics->attempts) {
    if (attempt.result == simulate::AttemptResult::guard_kill && attempt.number == 0)
      guard_kills[workload.jobs[attempt.job].recorded_index] = &attempt;
  }
  return guard_kills;
}

// Simulates the queues unless `result` already has them: they do not depend on the mode.
void evaluate_jobs(std::span<const RecordedJob> jobs, const BacktestSettings& settings,
                   const MemoryPolicy& guard, BacktestProgress& progress, BacktestResult& result) {
  simulate::TakeOverSettings take_over = settings.take_over;
  take_over.nodes = result.nodes;
  const simulate::Workload workload =
      result.nodes.empty() ? simulate::Workload()
                           : make_workload(jobs, settings.window, result.nodes, guard);
  progress.total_work =
      std::ssize(jobs) + std::ssize(workload.jobs) * simulate::kProgressPerQueuedJob;
  auto queues = std::async(std::launch::async, [&] {
    if (result.queues) return result.queues;
    return compare_queues(jobs, workload, take_over, {settings.keeps_attempts},
                          progress.completed_work);
  });
  const auto plans = plan_recorded_jobs(jobs, settings.window, take_over, progress.completed_work);
  result.queues = queues.get();
  result.has_kills = !take_over.hook.is_limit_kept || result.queues;

  const auto guard_kills = index_guard_kills(result, workload, take_over.hook);
  simulate::ScoresByLabel scores_by_user;
  for (size_t index = 0; index < jobs.size(); ++index) {
    const RecordedJob& job = jobs[index];
    if (!settings.window.contains(job.get_submit_time())) continue;
    const simulate::Attempt* guard_kill =
        guard_kills.contains(index) ? guard_kills.at(index) : nullptr;
    result.total.add_plan(job, plans[index], guard_kill);
    scores_by_user[job.replay.user].add_plan(job, plans[index], guard_kill);
    if (settings.group_by || settings.get_label)
      result.groups[std::string(job.label)].add_plan(job, plans[index], guard_kill);
    if (settings.keeps_plans) result.plans.emplace_back(job.id, plans[index].sizing);
  }
  result.verdict = decide_take_over(result.total, scores_by_user, result.queues, take_over.hook);
  if (!settings.keeps_attempts) return;
  for (const simulate::QueueJob& job : workload.jobs)
    result.queued_job_ids.push_back(jobs[job.recorded_index].id);
}

}  // namespace

bool HookCoverage::covers_job(const JobAttempt& job) {
  if (policy_.covers_user(job.user, std::span(&job.group, 1))) return true;
  const auto [entry, is_new] = is_covered_by_user_.try_emplace(job.user);
  if (is_new) entry->second = is_user_covered(policy_, job.user);
  return entry->second;
}

HookPolicy load_take_over_policy(const Config& config) {
  HookPolicy policy = HookPolicy::from_config(config);
  policy.mode = HookMode::take_over;
  return policy;
}

Result<BacktestResult> backtest_take_over(const BacktestSettings& settings, const Config& config,
                                          BacktestProgress& progress) {
  BacktestResult result;
  HistoryLoader loader(settings, progress);
  const auto jobs = load_history(loader, settings, config, result);
  if (!jobs) return propagate_error(jobs);
  evaluate_jobs(*jobs, settings, MemoryPolicy::from_config(config), progress, result);
  return result;
}

Result<std::array<BacktestResult, 2>> backtest_both_modes(BacktestSettings settings,
                                                          const Config& config) {
  BacktestResult shared;
  BacktestProgress progress;
  HistoryLoader loader(settings, progress);
  const auto jobs = load_history(loader, settings, config, shared);
  if (!jobs) return propagate_error(jobs);
  const auto evaluate_mode = [&](bool is_limit_kept) {
    BacktestResult result = shared;
    settings.take_over.hook.is_limit_kept = is_limit_kept;
    evaluate_jobs(*jobs, settings, MemoryPolicy::from_config(config), progress, result);
    shared.queues = result.queues;
    return result;
  };
  return std::array{evaluate_mode(false), evaluate_mode(true)};
}

}  // namespace jobfit
