#include "services/submit/retry_monitor.hpp"

#include <unistd.h>

#include <map>
#include <ranges>
#include <set>
#include <thread>

#include "analysis/explain/error_advice.hpp"
#include "analysis/lint/script_sizing.hpp"
#include "analysis/resize/requeue_history.hpp"
#include "base/string_scanning.hpp"
#include "base/text.hpp"
#include "model/attempt_matching.hpp"
#include "model/job_id.hpp"
#include "schedulers/resubmit.hpp"
#include "services/ingest/output_attribution.hpp"
#include "services/jobs/explain_jobs.hpp"
#include "services/submit/probe.hpp"
#include "services/submit/retry_journal.hpp"

namespace jobfit {
namespace {

constexpr int kMaxEmptyPollCount = 20;
constexpr int kReplyPollCount = 6;
constexpr int kIncompleteArrayPollCount = 3;

// A job or an array that the scheduler has accepted.
struct TrackedJob {
  RetryState retry_state;
  std::int64_t element_count = 1;
  std::string cluster;  // Empty if the scheduler's reply named none.
  Timestamp submit_time;
  int inactive_poll_count = 0;  // Consecutive polls with nothing pending or running.
  int empty_poll_count = 0;     // Consecutive polls that returned no record.
};

// The latest attempt of a job or element, as the scheduler lists it.
struct PolledStatus {
  JobAttempt job;
  Evidence evidence;
  Explanation explanation;
  bool is_limit_below_request = false;
};

using StatusById = std::map<std::string, PolledStatus>;

// A job ID alone is not enough: IDs wrap around, and each cluster has its own.
bool is_attempt_of(const JobAttempt& job, const JobAttempt& submission) {
  JobAttempt expected = submission;
  expected.id = job.id;
  return matches_job_id(submission.id, job.id) && is_same_job(job, expected) &&
         (!job.submit || *job.submit >= *submission.submit - kSubmitTimeTolerance);
}

std::string make_submission_key(const Submission& submission) {
  std::error_code ignored;
  return fmt("{}\n{}\n{}\n{}", std::filesystem::current_path(ignored).native(),
             join(submission.arguments, "\n"), join(submission.operands, "\n"), submission.script);
}

// Slurm lists the elements of an array that have not started in one row.
bool is_unstarted_range_id(std::string_view id) { return id.contains("_["); }

class RetryMonitor {
 public:
  RetryMonitor(const SubmitPlan& plan, const RetrySettings& settings, Config config, Spool spool,
               RetryJournal journal, std::shared_ptr<const SignatureSet> signatures)
      : plan_(plan),
        settings_(settings),
        config_(std::move(config)),
        spool_(std::move(spool)),
        journal_(std::move(journal)),
        signatures_(std::move(signatures)),
        max_poll_interval_(
            std::clamp(config_.get<double>("submit.poll_seconds").value_or(60), 0.01, 1e5)) {}

  Result<bool> run() {
    if (const auto started = journal_.entries().empty() ? start() : resume(); !started) {
      return propagate_error(started);
    }
    for (Seconds interval(2); !tracked_jobs_.empty(); interval *= 1.3) {
      std::this_thread::sleep_for(interval = std::min(interval, max_poll_interval_));
      if (const auto polled = poll_jobs(); !polled) {
        return make_error("{}. Run the same command to resume monitoring", polled.error().message);
      }
    }
    journal_.remove_all_entries();
    if (const auto& array = plan_.submission.resources.array) {
      settings_.on_message(fmt("{} of the array's {} completed.", completed_ids_.size(),
                               format_count(array->count, "job")));
    }
    return all_completed_;
  }

 private:
  Result<> start() {
    const JobAttempt& job = plan_.job;
    const Bytes request = job.memory.request.value_or(Bytes());
    const MemoryRequest original_request{request, job.memory.limit.value_or(request)};
    const auto submitted = submit_attempt({}, {plan_.memory_request.value_or(original_request)});
    if (!submitted && journal_.entries().empty()) journal_.remove_all_entries();
    if (submitted && resizer_ && settings_.probe_count > 0)
      run_probe(plan_.submission, settings_.probe_count, tracked_jobs_.begin()->first, *resizer_);
    return submitted;
  }

  Result<> resume() {
    for (const RetryJournal::Entry& entry : journal_.entries()) {
      mark_handled(entry.killed_job);
      // The interrupted process's submit command may still be waiting for the scheduler.
      std::string id = read_submitted_id(entry);
      for (int poll_count = 0; id.empty() && poll_count < kReplyPollCount;
           ++poll_count, id = read_submitted_id(entry)) {
        std::this_thread::sleep_for(std::min(Seconds(5), max_poll_interval_));
      }
      if (!id.empty()) {
        settings_.on_message(fmt("following job {}, which this command submitted before", id));
        track_job(id, entry);
        continue;
      }
      all_completed_ = false;
      settings_.on_message(
          fmt("this command was interrupted while it submitted {}, and the scheduler's reply "
              "was lost. It is not submitted twice: look for it in the queue",
              entry.killed_job.id.empty() ? "the job" : fmt("job {} again", entry.killed_job.id)));
    }
    return {};
  }

  static std::string read_submitted_id(const RetryJournal::Entry& entry) {
    return parse_submitted_id(read_file(entry.reply_path, kMiB).value_or(""));
  }

  void track_job(const std::string& id, const RetryJournal::Entry& entry) {
    const auto& array = plan_.submission.resources.array;
    const std::string reply = read_file(entry.reply_path, kMiB).value_or("");
    tracked_jobs_[id] = {entry.retry_state, array && entry.killed_job.id.empty() ? array->count : 1,
                         parse_submitted_cluster(plan_.submission.scheduler, reply), entry.time};
    if (!entry.killed_job.id.empty()) {
      // Each element is resubmitted as an array of one.
      const std::string_view suffix = std::string_view(entry.killed_job.id)
                                          .substr(get_leading_digits(entry.killed_job.id).size());
      unmoved_ids_[entry.killed_job.id] = array ? fmt("{}{}", get_leading_digits(id), suffix) : id;
    } else if (auto resizer = make_submission_resizer(plan_, settings_, reply, config_)) {
      resizer_.emplace(std::move(*resizer));
    }
  }

  Result<> submit_attempt(const JobAttempt& killed_job, const RetryState& retry_state) {
    const bool is_element = plan_.submission.resources.array && !killed_job.id.empty();
    const auto element = is_element ? parse_array_index(killed_job.id) : std::nullopt;
    if (is_element && !element)
      return make_error("cannot parse the array index of job {}", killed_job.id);
    const bool uses_initial_request =
        retry_state.retry_count == retry_state.miscount_count && retry_state.miscount_count <= 1;
    auto subprocess = make_submit_subprocess(
        plan_, uses_initial_request ? plan_.memory_request : retry_state.memory_request, element,
        config_);
    if (!subprocess) return propagate_error(subprocess);
    if (killed_job.id.empty())
      subprocess->arguments.insert_range(subprocess->arguments.begin() + 1,
                                         settings_.probe_options);
    const auto entry = journal_.add_entry(killed_job, retry_state);
    if (!entry) return propagate_error(entry);
    subprocess->arguments.insert(subprocess->arguments.begin(),
                                 {"/bin/sh", "-c", R"(exec "$@" >"$0")", entry->reply_path});
    auto reply = run_subprocess(*subprocess);
    if (!reply) return propagate_error(reply);
    reply->output = read_file(entry->reply_path, kMiB).value_or("");
    settings_.on_reply(*reply);

    const std::string id = parse_submitted_id(reply->output);
    if (id.empty()) {
      // After a timeout the scheduler may still have accepted the job, so a retry keeps its entry.
      if (killed_job.id.empty()) journal_.remove_last_entry();
      return make_error("{} printed no job ID to monitor", subprocess->arguments[4]);
    }
    track_job(id, *entry);
    std::ignore = record_submission(plan_, id, spool_);
    return {};
  }

  Result<> poll_jobs() {
    std::map<std::string, std::vector<std::string>> ids_by_cluster;
    for (const auto& [id, tracked] : tracked_jobs_) ids_by_cluster[tracked.cluster].push_back(id);
    for (const auto& [cluster, ids] : ids_by_cluster) {
      if (auto polled = poll_cluster(cluster, ids); !polled) return polled;
    }
    if (resizer_ && !unmoved_ids_.empty() && resizer_->move_dependents(unmoved_ids_))
      unmoved_ids_.clear();
    return {};
  }

  // Requeues the first submission's killed jobs in place, and raises its waiting elements.
  void run_resize_pass(const StatusById& statuses) {
    const bool has_failure = std::ranges::any_of(
        statuses | std::views::values,
        [](const PolledStatus& status) { return is_limit_kill(status.explanation.verdict); });
    if (!resizer_ || !tracked_jobs_.contains(resizer_->settings().ids.front()) ||
        (!has_failure && requeued_poll_counts_.empty() && !plan_.submission.resources.array))
      return;
    auto summary = resizer_->run_pass();
    if (!summary) return;  // Each kill is then answered with a new job.
    for (const std::string& error : summary->errors) settings_.on_message(error + ".");
    last_pass_ = std::move(*summary);
  }

  // Whether `status` is a kill after which the job runs again under its own ID.
  bool is_rerun_in_place(const PolledStatus& status) const {
    const JobAttempt& job = status.job;
    if (job.state == State::completed) return false;
    // Slurm 22.05 replaces the killed attempt's state with REQUEUED, so only the log shows the
    // kill.
    return (is_limit_kill(status.explanation.verdict) &&
            last_pass_.unfinished_ids.contains(job.id)) ||
           was_requeued(last_pass_.changes.find_covering_changes(job.id), job.start);
  }

  // Accounting shows the killed attempt until the next one starts, or for ever if that is
  // cancelled.
  bool is_awaiting_rerun(const PolledStatus& status) {
    if (last_pass_.has_deferred_changes && !is_handled(status.job)) return true;
    if (!is_rerun_in_place(status)) return false;
    mark_handled(status.job);
    int& poll_count = requeued_poll_counts_[status.job.id];
    poll_count = last_pass_.unfinished_ids.contains(status.job.id) ? 0 : poll_count + 1;
    all_completed_ &= poll_count < kMaxEmptyPollCount;
    return poll_count < kMaxEmptyPollCount;
  }

  Result<> poll_cluster(const std::string& cluster, const std::vector<std::string>& ids) {
    std::multimap<std::string, JobAttempt, std::less<>> submissions_by_number;
    for (const std::string& id : ids) {
      submissions_by_number.emplace(get_leading_digits(id),
                                    JobAttempt{.cluster = cluster,
                                               .id = id,
                                               .user = get_user_name(geteuid()),
                                               .submit = tracked_jobs_.at(id).submit_time});
    }
    StatusById statuses;
    const auto on_attempt = [&](const LoadedAttempt& attempt, const TerminationContext& context) {
      // The end of a command inside a job is not the end of the job.
      if (attempt.origin.format == kMeasurementFormat) return;
      const auto [first, last] =
          submissions_by_number.equal_range(get_leading_digits(attempt.job.id));
      const auto is_match = [&](const auto& entry) {
        return is_attempt_of(attempt.job, entry.second);
      };
      if (std::any_of(first, last, is_match)) statuses[attempt.job.id] = explain_status(context);
    };
    const auto loaded = load_terminations(
        {.arguments = ids, .store = settings_.store, .cluster = cluster, .reads_output = false},
        config_, on_attempt);
    if (!loaded) return propagate_error(loaded);
    run_resize_pass(statuses);
    for (const std::string& id : ids) {
      if (update_tracked_job(id, statuses) < kMaxEmptyPollCount) continue;
      return make_error("{} returned no record for job {} in {} consecutive polls{}",
                        get_display_name(plan_.submission.scheduler), id, kMaxEmptyPollCount,
                        loaded->errors.empty() ? "" : ": " + loaded->errors.front());
    }
    return {};
  }

  // Reads the output of a failed attempt, until that attempt has been handled.
  PolledStatus explain_status(const TerminationContext& polled) const {
    JobRecord record = polled.record;
    if (JobRecord* const failed = &record;
        has_unexplained_failure(record.job) && !is_handled(record.job)) {
      read_scheduler_outputs(plan_.submission.scheduler, {&failed, 1}, signatures_,
                             OutputScope::tail);
    }
    const TerminationContext context{record,           polled.measurement, polled.oom_kill,
                                     polled.neighbors, polled.host_memory, polled.max_per_node};
    const Explanation explanation = explain_termination(context);
    return {record.job, record.evidence, explanation,
            is_limit_below_request(context, explanation.verdict)};
  }

  JobAttempt make_attempt_key(const JobAttempt& job) const {
    return {
        .scheduler = plan_.submission.scheduler, .id = job.id, .start = job.start, .end = job.end};
  }

  // A requeued job has several attempts under one ID.
  bool is_handled(const JobAttempt& job) const {
    const JobAttempt attempt = make_attempt_key(job);
    const auto [first, last] = handled_attempts_.equal_range(job.id);
    return std::any_of(first, last,
                       [&](const auto& entry) { return is_same_attempt(entry.second, attempt); });
  }

  // Returns false if this attempt was handled before.
  bool mark_handled(const JobAttempt& job) {
    if (is_handled(job)) return false;
    handled_attempts_.emplace(job.id, make_attempt_key(job));
    return true;
  }

  // Returns the number of consecutive polls that had no record of job `id`.
  int update_tracked_job(const std::string& id, const StatusById& statuses) {
    TrackedJob& tracked = tracked_jobs_.at(id);
    std::int64_t row_count = 0;
    std::int64_t ended_count = 0;
    bool is_active = false;
    const std::string id_prefix(get_leading_digits(id));
    for (auto row = statuses.lower_bound(id_prefix);
         row != statuses.end() && row->first.starts_with(id_prefix); ++row) {
      const auto& [element, status] = *row;
      if (!matches_job_id(id, element)) continue;
      ++row_count;
      if (status.explanation.verdict == Verdict::running || is_awaiting_rerun(status)) {
        is_active = true;
        continue;
      }
      if (is_unstarted_range_id(element)) {
        all_completed_ = false;
        continue;
      }
      ++ended_count;
      if (mark_handled(status.job))
        handle_termination(
            status,
            apply_requeues(tracked.retry_state, last_pass_.changes.find_covering_changes(element)));
    }
    tracked.empty_poll_count = row_count == 0 ? tracked.empty_poll_count + 1 : 0;
    tracked.inactive_poll_count = row_count == 0 || is_active ? 0 : tracked.inactive_poll_count + 1;
    const int empty_poll_count = tracked.empty_poll_count;
    if (tracked.inactive_poll_count >=
        (ended_count >= tracked.element_count ? 1 : kIncompleteArrayPollCount))
      tracked_jobs_.erase(id);
    return empty_poll_count;
  }

  void handle_termination(const PolledStatus& status, const RetryState& previous) {
    const JobAttempt& job = status.job;
    // A script that continued after a kill and then completed is not resubmitted.
    const Explanation& explanation = status.explanation;
    const bool is_killed = job.state != State::completed && is_limit_kill(explanation.verdict);
    record_outcome({job, status.evidence}, is_killed && !explanation.is_from_output);
    if (!explanation.retry_blocker.empty()) {
      all_completed_ = false;
      settings_.on_message(fmt("{} It is not submitted again: {}. {}", explanation.headline,
                               explanation.retry_blocker, join(explanation.next_steps, " ")));
      return;
    }
    if (!is_killed) {
      const bool is_completed = status.explanation.verdict == Verdict::completed;
      all_completed_ &= is_completed;
      if (is_completed) completed_ids_.insert(job.id);
      if (!is_completed || !plan_.submission.resources.array)
        settings_.on_message(status.explanation.headline);
      return;
    }
    const auto resubmitted =
        plan_next_attempt(status, previous).and_then([&](const RetryState& next) {
          settings_.on_message(fmt("{} Retry {} of {} has a limit of {}.",
                                   status.explanation.headline, next.retry_count,
                                   settings_.max_retry_count, next.memory_request.limit));
          return submit_attempt(job, next);
        });
    if (resubmitted) return;
    all_completed_ = false;
    settings_.on_message(fmt("{} It is not submitted again: {}.", status.explanation.headline,
                             resubmitted.error().message));
  }

  Result<RetryState> plan_next_attempt(const PolledStatus& killed,
                                       const RetryState& previous) const {
    JobAttempt job = plan_.job;
    job.memory = {.allocation = std::max(previous.memory_request.request,
                                         killed.job.memory.allocation.value_or(Bytes())),
                  .limit = previous.memory_request.limit};
    const bool is_miscounted = killed.explanation.verdict == Verdict::miscounted;
    auto next = plan_retry(previous,
                           {.job = job,
                            .nodes = plan_.nodes,
                            .demand = &killed.explanation.demand,
                            .prediction = is_miscounted ? nullptr : &plan_.prediction},
                           RetryPolicy::from_config(config_, settings_.max_retry_count,
                                                    killed.is_limit_below_request));
    // An unchanged request is already in the terms in which it was submitted. The journal has no
    // core count, so after a resume only the user's own request is in those terms.
    const auto own_limit = coalesce_values(plan_.job.memory.limit, plan_.job.memory.request);
    if (next && (next->memory_request.limit != previous.memory_request.limit ||
                 (!previous.memory_request.memory_core_count &&
                  previous.memory_request.limit != own_limit))) {
      next->memory_request.memory_core_count =
          predict_memory_core_count(plan_.submission, predict::get_allocation_ratio(killed.job));
    }
    return next;
  }

  // Writes `record` to the spool, so that the next prediction uses it without an ingest.
  void record_outcome(JobRecord record, bool is_killed) const {
    JobAttempt& job = record.job;
    if (!job.end) return;
    if (is_killed) job.state = State::out_of_memory;
    job.memory.original_request = plan_.job.memory.request;
    job.cores.original_request = plan_.job.cores.request;
    job.input_size = plan_.job.input_size;
    std::ignore = spool_.write_note(record);
  }

  const SubmitPlan& plan_;
  const RetrySettings& settings_;
  Config config_;
  Spool spool_;
  RetryJournal journal_;
  std::shared_ptr<const SignatureSet> signatures_;
  Seconds max_poll_interval_;
  std::map<std::string, TrackedJob> tracked_jobs_;
  std::multimap<std::string, JobAttempt> handled_attempts_;
  std::set<std::string> completed_ids_;
  std::optional<Resizer> resizer_;  // For the first submission.
  PassSummary last_pass_;
  std::map<std::string, int> requeued_poll_counts_;  // Since each requeued job left the queue.
  RerunIds unmoved_ids_;  // Resubmitted, with their dependents unchanged.
  bool all_completed_ = true;
};

}  // namespace

Result<Resizer> make_submission_resizer(const SubmitPlan& plan, const RetrySettings& settings,
                                        std::string_view reply, const Config& config) {
  const Scheduler scheduler = plan.submission.scheduler;
  return Resizer::create(
      {.queue = {scheduler, get_user_name(geteuid()), parse_submitted_cluster(scheduler, reply)},
       .ids = {parse_submitted_id(reply)},
       .policy = settings.policy,
       .max_retry_count = settings.max_retry_count,
       .is_following = true,
       .may_lower = settings.probe_count > 0,
       .submitted_script = plan.submission.script,
       .store = settings.store,
       .on_change = [on_message = settings.on_message](
                        const RequestChange& change,
                        bool is_made) { on_message(format_change_message(change, is_made)); },
       .on_message = settings.on_message},
      config);
}

Result<bool> submit_with_retries(const SubmitPlan& plan, const RetrySettings& settings,
                                 const Config& config) {
  if (plan.submission.resources.is_heterogeneous) {
    return make_error(
        "--retry does not support a heterogeneous job, since a memory option would apply to "
        "every component: submit it without --retry");
  }
  const auto store = locate_store(settings.store, config);
  if (!store) return propagate_error(store);
  const auto signatures = SignatureSet::load(config);
  if (!signatures) return propagate_error(signatures);
  const Spool spool(*store, geteuid());
  auto journal = RetryJournal::open(spool, make_submission_key(plan.submission));
  if (!journal) return propagate_error(journal);
  return RetryMonitor(plan, settings, override_scheduler(config, plan.submission.scheduler), spool,
                      std::move(*journal), *signatures)
      .run();
}

}  // namespace jobfit
