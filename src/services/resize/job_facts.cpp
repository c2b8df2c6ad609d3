#include "services/resize/job_facts.hpp"

#include <unistd.h>

#include <ranges>

#include "analysis/resize/queued_request.hpp"
#include "base/string_scanning.hpp"
#include "model/array_id.hpp"
#include "model/attempt_matching.hpp"
#include "model/job_id.hpp"
#include "schedulers/sizing_mark.hpp"
#include "store/spool/job_note.hpp"

namespace jobfit {
namespace {

// Of the jobs outside arrays that have started, for each name pattern.
constexpr int kMaxSingleSiblingCount = 50;

constexpr std::chrono::days kMaxLookback{7};

}  // namespace

std::optional<Bytes> get_running_peak(const Sibling& sibling) {
  const DemandEstimate& demand = sibling.explanation.demand;
  return std::max(demand.required, demand.enforced);
}

JobFacts::JobFacts(const UserPassContext& context, std::span<const QueuedJob> jobs,
                   std::span<const QueuedJob* const> selected)
    : context_(context), state_(context.state.users[context.queue.user]), jobs_(jobs) {
  for (const QueuedJob& job : jobs)
    first_job_by_number_.try_emplace(get_leading_digits(job.id), &job);
  for (const RequestChange& change : ChangeLog(context.spool).read_changes(context.queue.user)) {
    if (change.user == context.queue.user && change.scheduler == context.queue.scheduler &&
        are_compatible(change.cluster, jobs.front().cluster))
      changes_.add_change(change);
  }

  for (const std::string& name : context.spool.list_file_names()) {
    if (name.ends_with(kSubmissionNoteSuffix))
      note_name_by_number_.emplace(get_leading_digits(name), name);
  }

  const SiblingQuery query = make_sibling_query(selected);
  if (query.since || !query.numbers.empty()) {
    context.state.limiter.reserve_requests(1);
    context.state.limiter.wait_for_rate(1);
    siblings_ = load_siblings(query, context.config);
  }
  state_.has_listed_recent_jobs = true;
  state_.running_numbers.clear();
  for (const QueuedJob& job : jobs) {
    if (job.phase == JobPhase::running) state_.running_numbers.emplace(get_leading_digits(job.id));
  }
  std::vector<predict::TrainingExample> examples;
  for (Sibling& sibling : siblings_ | std::views::values) {
    add_sibling(sibling);
    const JobAttempt& job = sibling.attempt.job;
    if (const auto outcome = predict::make_outcome(job, sibling.explanation.demand))
      examples.push_back(predict::make_training_example(job, *outcome));
  }
  state_.siblings.merge_examples(std::move(examples));
  user_model_ =
      load_user_model(context.store, context.queue.user, SpoolScan::full).value_or(UserModel());
  auto site = std::make_shared<predict::SiteModel>(*user_model_.site);
  for (const predict::TrainingExample& example : state_.siblings.examples()) {
    if (example.end_time > site->get_last_end_time()) site->update_mean(example);
  }
  user_model_.site = std::move(site);
  user_model_.user_history.merge_examples({std::from_range, state_.siblings.examples()});
  for (const predict::TrainingExample& example : user_model_.user_history.examples()) {
    known_names_.insert(example.features.name);
    known_patterns_.insert(example.features.name_pattern);
  }
}

SiblingQuery JobFacts::make_sibling_query(std::span<const QueuedJob* const> selected) const {
  SiblingQuery query{.queue = context_.queue, .store = context_.settings.store};
  std::map<FeatureHash, int> count_by_pattern;
  std::optional<Timestamp> first_submit;
  for (const QueuedJob* job : selected) {
    const bool has_failed = job->phase == JobPhase::ended && !job->is_completed;
    if (job->is_array || (has_failed && context_.settings.max_retry_count > 0) ||
        (!changes_.get_changes(job->id).empty() && job->phase != JobPhase::pending))
      query.numbers.emplace(get_leading_digits(job->id));
    if (job->is_array || job->phase == JobPhase::ended) continue;
    count_by_pattern.try_emplace(hash_name_pattern(job->name));
    if (job->phase == JobPhase::pending && (!first_submit || job->submit < first_submit))
      first_submit = job->submit;
  }
  for (const QueuedJob& job : jobs_ | std::views::reverse) {
    if (job.phase == JobPhase::pending) continue;
    const auto count = count_by_pattern.find(hash_name_pattern(job.name));
    if (count != count_by_pattern.end() && count->second++ < kMaxSingleSiblingCount)
      query.numbers.emplace(get_leading_digits(job.id));
  }
  // Some schedulers do not list a job once it has ended.
  for (const std::string& number : state_.running_numbers) {
    if (!first_job_by_number_.contains(number) && !count_by_pattern.empty())
      query.numbers.insert(number);
  }
  // A site's store has the jobs that ended earlier, but a researcher's may not.
  if (first_submit && !context_.settings.is_site && !state_.has_listed_recent_jobs &&
      context_.queue.cluster.empty()) {
    query.since = std::max(*first_submit - kSubmitTimeTolerance,
                           floor<std::chrono::seconds>(now()) - kMaxLookback);
  }
  return query;
}

void JobFacts::add_sibling(Sibling& sibling) {
  JobAttempt& job = sibling.attempt.job;
  // Waiting jobs have their listed name. Torque appends the index to an element's name, and `run
  // --name` replaces it.
  const bool is_renamed =
      sibling.attempt.measured && sibling.attempt.measured->total.has_explicit_name;
  if (const auto listed = first_job_by_number_.find(get_leading_digits(job.id));
      listed != first_job_by_number_.end() &&
      (is_renamed || job.name.starts_with(listed->second->name)))
    job.name = listed->second->name;
  if (const auto note = read_submission_note(job.id)) {
    job.memory.original_request =
        coalesce_values(job.memory.original_request, note->memory.original_request);
    job.input_size = coalesce_values(job.input_size, note->input_size);
  }
  if (job.state != State::running) return;
  const FeatureHash pattern = hash_name_pattern(job.name);
  known_patterns_.insert(pattern);
  running_by_pattern_.emplace(
      pattern, RunningJob{predict::get_original_request(job),
                          {job.elapsed.value_or(Seconds()), get_running_peak(sibling)}});
}

std::optional<JobAttempt> JobFacts::read_submission_note(std::string_view id) const {
  const auto name = note_name_by_number_.find(get_leading_digits(id));
  if (name == note_name_by_number_.end()) return std::nullopt;
  const auto [entry, is_new] = notes_.try_emplace(name->first);
  if (!is_new) return entry->second;
  const auto note = read_note(context_.spool.directory() / name->second);
  const auto listed = first_job_by_number_.find(name->first);
  if (!note || listed == first_job_by_number_.end()) return std::nullopt;
  const QueuedJob& job = *listed->second;
  // Slurm resets the submit time of a requeued job.
  if (is_submission_of(note->job, {.scheduler = context_.queue.scheduler,
                                   .id = note->job.id,
                                   .user = job.user,
                                   .submit = job.restart_count > 0 ? std::nullopt : job.submit}))
    entry->second = note->job;
  return entry->second;
}

void JobFacts::write_submission_notes(const RequestChange& change) {
  // The agent reads this limit if the job's comment loses its SizingMark.
  const auto kept_limit =
      !get_traits(change.scheduler).has_separate_limit && change.limit > change.request
          ? change.limit
          : std::nullopt;
  for (const std::string& id : change.ids) {
    const std::string number(get_leading_digits(id));
    const auto listed = first_job_by_number_.find(number);
    const auto note = read_submission_note(id);
    const bool is_requeue = change.kind == ChangeKind::requeue;
    if (listed == first_job_by_number_.end() ||
        (note && note->memory.original_request && note->memory.limit >= kept_limit &&
         (!is_requeue || note->submit > change.time - std::chrono::hours(12))))
      continue;
    JobAttempt job = note.value_or(JobAttempt{.id = number, .user = change.user});
    job.submit = coalesce_values(listed->second->submit, std::optional(change.time));
    // A note applies only near its submit time, and a requeue may set a new one.
    if (is_requeue && job.submit < change.time - std::chrono::hours(12)) {
      job.id = get_index_list(id).find_first_of(",-") == std::string_view::npos ? id : number;
      job.submit = change.time;
    }
    job.memory.original_request = change.original_request;
    update_maximum(job.memory.limit, kept_limit);
    std::ignore = context_.spool.write_note({job});
  }
}

const Sibling* JobFacts::find_sibling(const QueuedJob& job) const {
  const auto found = siblings_.find(strip_server_suffix(job.id));
  return found == siblings_.end() ? nullptr : &found->second;
}

std::vector<const RequestChange*> JobFacts::find_changes(const QueuedJob& job) const {
  auto changes = changes_.find_covering_changes(job.id);
  // Job IDs are reused.
  std::erase_if(changes, [&](const RequestChange* change) {
    return job.restart_count == 0 && change->time + kSubmitTimeTolerance < job.submit;
  });
  return changes;
}

bool JobFacts::has_evidence(const QueuedJob& job) const {
  return known_patterns_.contains(hash_name_pattern(job.name));
}

std::string JobFacts::make_decision_key(const QueuedJob& job) const {
  const std::string_view number = get_leading_digits(job.id);
  const bool is_unique = job.is_array || !changes_.get_changes(number).empty() ||
                         note_name_by_number_.contains(number) || job.restart_count > 0;
  const FeatureHash name = hash_feature(job.name);
  std::string key = is_unique ? job.id : std::to_string(hash_name_pattern(job.name));
  if (known_names_.contains(name)) key += ' ' + std::to_string(name);
  key += job.is_requeueable ? '\n' : '\t';
  for (const std::string& argument : job.arguments) (key += argument) += '\n';
  return (key += job.unchangeable_reason) +=
         job.comment.contains(kSizingVariable) ? job.comment : job.variables;
}

RequestOrigin JobFacts::find_origin(const QueuedJob& job, const Submission& current) const {
  const auto size = get_requested_size(current);
  RequestOrigin origin;
  const auto set_original = [&](std::optional<Bytes> request, std::optional<Bytes> limit) {
    if (request) origin.original = {*request, limit.value_or(*request)};
  };
  const auto mark = coalesce_values(find_sizing_mark(job.comment), find_sizing_mark(job.variables));
  if (const auto note = read_submission_note(job.id)) {
    set_original(note->memory.original_request, std::nullopt);
    origin.input_size = note->input_size;
  }
  if (mark && is_same_request(mark->request, size)) {
    set_original(mark->original_request, std::nullopt);
    origin.has_kept_limit = mark->kept_limit.has_value();
  }
  // A hook that keeps a separate limit leaves it as it is.
  if (origin.original && current.resources.limit > origin.original->limit &&
      get_traits(current.scheduler).has_separate_limit)
    origin.original->limit = *current.resources.limit;
  if (const auto changes = find_changes(job); !changes.empty()) {
    const RequestChange& last = *changes.back();
    origin.is_owner_override = !is_same_request(last.request, size);
    if (origin.is_owner_override && !is_same_request(last.previous_request, size)) {
      origin.original.reset();
    } else {
      set_original(last.original_request, last.original_limit);
    }
  }
  return origin;
}

ArrayOutcomes JobFacts::count_outcomes(const QueuedJob& job) const {
  ArrayOutcomes outcomes;
  if (!job.is_array) return outcomes;
  const std::string_view number = get_leading_digits(job.id);
  std::set<std::int64_t> ended_indexes;
  for (auto entry = siblings_.lower_bound(number);
       entry != siblings_.end() && entry->first.starts_with(number); ++entry) {
    const Sibling& sibling = entry->second;
    if (get_leading_digits(entry->first) != number || !has_ended(sibling.attempt.job)) continue;
    ended_indexes.insert(get_first_index(entry->first).value_or(0));
    outcomes.completed_count += sibling.attempt.job.state == State::completed ? 1 : 0;
    const DemandEstimate& demand = sibling.explanation.demand;
    // A kill far below the request is no reason to raise it.
    if (!sibling.is_killed() || demand.miscounted_usage || !demand.killed_at ||
        *demand.killed_at * 1.5 < demand.retained_allocation)
      continue;
    ++outcomes.kill_count;
    outcomes.max_killed_at = std::max(outcomes.max_killed_at, *demand.killed_at);
  }
  // The record of a requeued element may already be that of its next attempt.
  for (const RequestChange& change : changes_.get_changes(number)) {
    if (change.kind != ChangeKind::requeue || change.request <= change.previous_request) continue;
    for (const std::string& id : change.ids) {
      for (const std::int64_t index : expand_indexes(get_index_list(id))) {
        if (!ended_indexes.insert(index).second) continue;
        ++outcomes.kill_count;
        outcomes.max_killed_at = std::max(outcomes.max_killed_at, change.previous_request);
      }
    }
  }
  return outcomes;
}

std::vector<predict::RunningSibling> JobFacts::find_running_siblings(const QueuedJob& job,
                                                                     Bytes original_request) const {
  std::vector<predict::RunningSibling> siblings;
  const auto [first, last] = running_by_pattern_.equal_range(hash_name_pattern(job.name));
  for (const RunningJob& running : std::ranges::subrange(first, last) | std::views::values) {
    if (!running.original_request || is_same_request(running.original_request, original_request))
      siblings.push_back(running.sibling);
  }
  return siblings;
}

}  // namespace jobfit
