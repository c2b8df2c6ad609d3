#include "services/resize/user_pass.hpp"

#include <random>
#include <ranges>
#include <unordered_map>

#include "analysis/resize/requeue_history.hpp"
#include "base/string_scanning.hpp"
#include "model/array_id.hpp"
#include "model/attempt_matching.hpp"
#include "model/job_id.hpp"
#include "services/resize/change_planner.hpp"

namespace jobfit {
namespace {

constexpr size_t kMaxIdsPerChange = 200;
constexpr size_t kMaxCachedDetailsCount = 2000;
constexpr int kMaxFailureCount = 3;

// Jobs that get one decision: a single job, or the elements of an array that have the same request.
using JobGroup = std::vector<const QueuedJob*>;

bool is_named_by(const QueuedJob& job, std::string_view id) {
  return matches_job_id(id, job.id) || id == job.raw_id;
}

class UserPass {
 public:
  UserPass(const UserPassContext& context, std::span<const QueuedJob> jobs,
           std::vector<const QueuedJob*> selected, PassSummary& summary)
      : context_(context),
        settings_(context.settings),
        limiter_(context.state.limiter),
        jobs_(jobs),
        selected_(std::move(selected)),
        summary_(summary),
        facts_(context, jobs, selected_),
        planner_(context, facts_) {}

  // Raises come first, since every waiting job that starts meanwhile is lost.
  void run() {
    const auto [raises, reductions] = find_waiting_candidates();
    resize_groups(raises);
    if (settings_.max_retry_count > 0) requeue_killed_jobs();
    if (!settings_.is_dry_run) repair_dependents();
    resize_groups(reductions);
    if (planner_.can_shrink_jobs()) shrink_running_jobs();
    summarize_jobs();
  }

 private:
  std::vector<JobGroup> group_waiting_jobs() const {
    std::vector<JobGroup> groups;
    std::unordered_map<std::string, size_t> index_by_key;
    for (const QueuedJob* job : selected_) {
      if (job->phase != JobPhase::pending) continue;
      size_t index = groups.size();
      if (job->is_array) {
        const auto changes = facts_.find_changes(*job);
        const std::string key =
            fmt("{} {} {} {}", get_leading_digits(job->id), job->restart_count,
                changes.empty() ? -1 : changes.back() - facts_.get_array_changes(*job).data(),
                join(job->arguments, " "));
        index = index_by_key.try_emplace(key, index).first->second;
      }
      if (index == groups.size()) groups.emplace_back();
      groups[index].push_back(job);
    }
    return groups;
  }

  // The groups to raise and those to lower, unless their scripts prevent it. Arrays come first.
  std::pair<std::vector<JobGroup>, std::vector<JobGroup>> find_waiting_candidates() {
    std::vector<JobGroup> raises;
    std::vector<JobGroup> reductions;
    std::unordered_map<std::string, JobPlan> plan_by_key;
    for (JobGroup& group : group_waiting_jobs()) {
      const QueuedJob& job = *group.front();
      if (!facts_.has_evidence(job)) {
        report_kept_job(job, {.reason = "No job like it has ended yet."});
        continue;
      }
      const auto [entry, is_new] = plan_by_key.try_emplace(facts_.make_decision_key(job));
      if (is_new) entry->second = planner_.plan_waiting_job(job, nullptr);
      if (entry->second.change) {
        (entry->second.is_raise() ? raises : reductions).push_back(std::move(group));
      } else {
        report_kept_job(job, entry->second);
      }
    }
    for (std::vector<JobGroup>* groups : {&raises, &reductions}) {
      // Otherwise the same jobs, whose scripts prevent a change, could use up every pass.
      if (std::ssize(*groups) * 3 > limiter_.remaining_count())
        std::ranges::shuffle(*groups, std::minstd_rand(std::random_device()()));
      std::ranges::stable_partition(*groups,
                                    [](const JobGroup& group) { return group.front()->is_array; });
    }
    return {std::move(raises), std::move(reductions)};
  }

  bool has_request_budget() {
    summary_.has_deferred_changes |= limiter_.remaining_count() == 0;
    return limiter_.remaining_count() > 0;
  }

  const QueuedJobDetails& get_details(const QueuedJob& job) {
    auto& cache = context_.state.details_by_job;
    if (cache.size() > kMaxCachedDetailsCount) cache.clear();
    // A job's owner and name tell it from an earlier job with the same ID.
    const auto [entry, is_new] =
        cache.try_emplace(fmt("{} {} {} {}", get_leading_digits(job.id),
                              job.is_memory_scope_ambiguous, job.user, job.name));
    if (is_new) {
      entry->second = read_job_details(context_.queue, job);
      limiter_.reserve_requests(entry->second.request_count);
      limiter_.wait_for_rate(entry->second.request_count);
      if (settings_.submitted_script) entry->second.script = settings_.submitted_script;
    }
    return entry->second;
  }

  void resize_groups(std::span<const JobGroup> groups) {
    for (const JobGroup& group : groups) {
      if (!has_request_budget()) break;
      add_plan(planner_.plan_waiting_job(*group.front(), &get_details(*group.front())), group);
    }
    execute_changes();
  }

  void shrink_running_jobs() {
    for (const QueuedJob* job : selected_) {
      if (job->phase == JobPhase::running && planner_.plan_running_job(*job, nullptr).change &&
          has_request_budget())
        add_plan(planner_.plan_running_job(*job, &get_details(*job)), {job});
    }
    execute_changes();
  }

  // The record of the attempt that `job` shows as ended, or null if accounting lacks it.
  const Sibling* find_ended_attempt(const QueuedJob& job) const {
    const Sibling* sibling = facts_.find_sibling(job);
    return sibling != nullptr && has_ended(sibling->attempt.job) &&
                   (!job.start || !sibling->attempt.job.start ||
                    sibling->attempt.job.start >= job.start)
               ? sibling
               : nullptr;
  }

  void requeue_killed_jobs() {
    const bool can_requeue =
        !make_requeue_commands({context_.queue.scheduler, {"0"}}, {}, JobPhase::ended)
             .requeue.empty();
    for (const QueuedJob* job : selected_) {
      const auto names_job = [&](const std::string& id) { return is_named_by(*job, id); };
      if (job->phase != JobPhase::ended || job->is_completed ||
          (!settings_.ids.empty() && std::ranges::none_of(settings_.ids, names_job)))
        continue;
      const Sibling* killed = find_ended_attempt(*job);
      if (killed == nullptr || !killed->is_killed() ||
          was_requeued(facts_.find_changes(*job), killed->attempt.job.start))
        continue;
      if (!can_requeue) {
        report_kept_job(*job,
                        {.reason = fmt("It was killed for memory, but {} cannot requeue a job "
                                       "that has ended. `jobfit submit --retry` resubmits one.",
                                       get_display_name(context_.queue.scheduler)),
                         .is_blocked = true});
      } else if (has_request_budget()) {
        JobPlan plan = planner_.plan_killed_job(*job, *killed, get_details(*job));
        if (plan.change && !settings_.is_dry_run) record_kill(*killed);
        add_plan(std::move(plan), {job});
      }
    }
    execute_changes();
  }

  // LSF's listing has only a job's latest attempt, so the kill would be forgotten.
  void record_kill(const Sibling& killed) const {
    JobRecord record = killed.attempt;
    if (!killed.explanation.is_from_output) record.job.state = State::out_of_memory;
    if (record.job.end) std::ignore = context_.spool.write_note(record);
  }

  // Depends only on the queue and the log, so it also finishes the work of an interrupted process.
  void repair_dependents() {
    if (std::ranges::all_of(jobs_, &std::string::empty, &QueuedJob::dependency)) return;
    RerunIds rerun_ids;
    std::set<std::string> deferred_numbers;
    size_t change_count = 0;
    for (const QueuedJob* job : selected_) {
      if (facts_.get_array_changes(*job).empty()) continue;
      change_count += facts_.find_changes(*job).size();
      const bool has_failed = job->phase == JobPhase::ended && !job->is_completed &&
                              !was_requeued(facts_.find_changes(*job), job->start);
      if (!has_failed && was_requeued(facts_.find_changes(*job)))
        rerun_ids.emplace(job->id, job->id);
      // Once a dependency names the elements, the next kill fails it, and a site may cancel its
      // job.
      if (settings_.is_following && job->phase == JobPhase::running &&
          facts_.find_changes(*job).empty())
        deferred_numbers.emplace(get_leading_digits(job->id));
    }
    if (rerun_ids.empty()) return;
    for (const auto& [id, commands] : plan_dependency_changes(
             context_.queue, jobs_, facts_.siblings(), std::move(rerun_ids), deferred_numbers)) {
      // A dependency that has also failed for another reason stays blocked after its reset.
      const std::string key = fmt("{} {}", change_count, join(commands.front(), " "));
      if (context_.state.dependency_resets.contains(key)) continue;
      if (!has_request_budget()) break;
      limiter_.reserve_requests(1);
      if (const auto result = run_job_commands(commands, 1, limiter_); !result) {
        summary_.errors.push_back(
            fmt("cannot reset the dependency of job {}: {}", id, result.error().message));
        continue;
      }
      context_.state.dependency_resets.insert(key);
      revived_ids_.insert(id);
      settings_.on_message(
          fmt("Reset the dependency of job {}, so that it waits for the retry.", id));
    }
  }

  void report_kept_job(const QueuedJob& job, const JobPlan& plan) {
    if (!settings_.on_kept || plan.reason.empty() || (settings_.is_site && !plan.is_blocked))
      return;
    const std::string key =
        fmt("{} {}", job.phase == JobPhase::pending ? get_leading_digits(job.id) : job.id,
            plan.is_blocked);
    if (context_.state.reported_jobs.insert(key).second)
      settings_.on_kept(job.id, plan.reason, plan.is_blocked);
  }

  // Jobs with the same change share its commands.
  void add_plan(JobPlan plan, const JobGroup& group) {
    if (!plan.change) {
      report_kept_job(*group.front(), plan);
      return;
    }
    const RequestChange change = plan.change->change;
    const std::string options = join(plan.change->options, " ");
    if (context_.state.rejected_changes.contains(make_rejection_key(group.front()->id, change)))
      return;
    const std::string key = fmt("{} {} {} {}", options, change.previous_request.count(),
                                change.original_request.value_or(Bytes()).count(), change.reason);
    RequestChange& merged = planned_.try_emplace(key, std::move(*plan.change)).first->second.change;
    update_maximum(merged.killed_start, change.killed_start);
    const bool has_ranges = !get_job_control(context_.queue.scheduler).range_prefix.empty();
    for (const QueuedJob* job : group) {
      if (job == group.front() || !has_ranges) {
        if (job != group.front() && !has_request_budget()) break;
        limiter_.reserve_requests(1);
      }
      merged.ids.push_back(job->id);
    }
  }

  static std::string make_rejection_key(std::string_view id, const RequestChange& change) {
    return fmt("{} {} {}", change.kind == ChangeKind::requeue ? id : get_leading_digits(id),
               get_enum_name(change.kind), change.request.count());
  }

  void execute_changes() {
    for (PlannedChange& planned : planned_ | std::views::values) {
      // The executor checks each job of a requeue by its own ID.
      const std::vector<std::string> ids =
          planned.change.kind == ChangeKind::requeue && !settings_.is_dry_run
              ? planned.change.ids
              : make_job_target(context_.queue, planned.change.ids).ids;
      for (const auto batch : std::views::chunk(ids, kMaxIdsPerChange)) {
        planned.change.ids.assign_range(batch);
        execute_change(planned);
      }
    }
    planned_.clear();
  }

  void execute_change(PlannedChange& planned) {
    const bool is_permitted =
        planned.change.kind == ChangeKind::requeue || context_.policy.mode == HookMode::take_over;
    if (settings_.is_dry_run || !is_permitted) {
      planned.change.time = floor<std::chrono::seconds>(now());
      settings_.on_change(planned.change, false);
      for (const std::string& id : planned.change.ids)
        context_.state.rejected_changes.insert(make_rejection_key(id, planned.change));
      return;
    }
    planned.change.time = floor<std::chrono::seconds>(now());
    facts_.write_submission_notes(planned.change);
    const ChangeLog log(context_.spool);
    const auto [change, error] =
        ChangeExecutor(context_.queue, log, limiter_, context_.config).apply_change(planned);
    if (change) {
      facts_.add_change(*change);
      ++summary_.change_count;
      settings_.on_change(*change, true);
    }
    if (!error) return;
    summary_.errors.push_back(fmt("cannot {} job {}: {}", get_enum_name(planned.change.kind),
                                  planned.change.ids.front(), error->message));
    // A failure may be a timeout, so a change is tried a few times.
    for (const std::string& id : planned.change.ids) {
      const std::string key = make_rejection_key(id, planned.change);
      if (++context_.state.failure_counts[key] >= kMaxFailureCount)
        context_.state.rejected_changes.insert(key);
    }
  }

  // The start of the latest attempt of `job`. Without any record of one, no requeue can follow it.
  std::optional<Timestamp> find_start(const QueuedJob& job) const {
    if (job.start) return job.start;
    const Sibling* sibling = facts_.find_sibling(job);
    return sibling != nullptr ? sibling->attempt.job.start : Timestamp::max();
  }

  void summarize_jobs() {
    std::set<std::string_view> numbers;
    for (const QueuedJob* job : selected_) {
      const bool has_ended_run = job->phase == JobPhase::ended &&
                                 !was_requeued(facts_.find_changes(*job), find_start(*job));
      const bool can_start = !job->is_blocked || revived_ids_.contains(job->id);
      if ((!has_ended_run && can_start) || job->is_completing)
        summary_.active_count += job->element_count;
      if (settings_.ids.empty()) continue;
      if (!has_ended_run) summary_.unfinished_ids.insert(job->id);
      summary_.has_unrecorded_end |= has_ended_run && !job->is_completed && job->start &&
                                     settings_.max_retry_count > 0 &&
                                     find_ended_attempt(*job) == nullptr;
      if (!numbers.insert(get_leading_digits(job->id)).second) continue;
      for (const RequestChange& change : facts_.get_array_changes(*job))
        summary_.changes.add_change(change);
    }
    for (const auto& [id, sibling] : facts_.siblings()) {
      if (numbers.contains(get_leading_digits(id)) && has_ended(sibling.attempt.job))
        ++summary_.ended_count;
    }
  }

  const UserPassContext& context_;
  const ResizeSettings& settings_;
  RequestLimiter& limiter_;
  std::span<const QueuedJob> jobs_;
  std::vector<const QueuedJob*> selected_;
  PassSummary& summary_;
  JobFacts facts_;
  ChangePlanner planner_;
  std::map<std::string, PlannedChange> planned_;
  std::set<std::string> revived_ids_;
};

// The ID of an element selects its array, since the waiting elements share one request.
std::vector<const QueuedJob*> select_jobs(std::span<const QueuedJob> jobs,
                                          std::span<const std::string> ids, PassSummary& summary) {
  std::map<std::string_view, std::vector<const std::string*>> ids_by_number;
  for (const std::string& id : ids) ids_by_number[get_leading_digits(id)].push_back(&id);
  std::set<std::string_view> numbers;
  for (const QueuedJob& job : ids.empty() ? std::span<const QueuedJob>() : jobs) {
    for (const std::string_view key : {get_leading_digits(job.id), std::string_view(job.raw_id)}) {
      const auto found = ids_by_number.find(key);
      if (found == ids_by_number.end()) continue;
      numbers.insert(get_leading_digits(job.id));
      for (const std::string* id : found->second) summary.matched_ids.insert(*id);
    }
  }
  std::vector<const QueuedJob*> selected;
  for (const QueuedJob& job : jobs) {
    if (ids.empty() || numbers.contains(get_leading_digits(job.id))) selected.push_back(&job);
  }
  return selected;
}

}  // namespace

void resize_user_jobs(const UserPassContext& context, std::span<const QueuedJob> jobs,
                      PassSummary& summary) {
  auto selected = select_jobs(jobs, context.settings.ids, summary);
  if (selected.empty()) return;
  if (context.state.limiter.remaining_count() > 0) {
    UserPass(context, jobs, std::move(selected), summary).run();
    return;
  }
  summary.has_deferred_changes = true;
  summary.active_count += std::ranges::count_if(selected, &QueuedJob::is_active);
}

}  // namespace jobfit
