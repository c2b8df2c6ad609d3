#include "analysis/simulate/learning_sizer.hpp"

#include <ranges>

namespace jobfit::simulate {
namespace {

// Bounds the cost of a prediction for an element of a large array.
constexpr size_t kMaxSiblingCount = 256;

Timestamp get_end_time(const predict::TrainingExample& example) {
  return Timestamp(std::chrono::seconds(example.end_time));
}

// What the record of `attempt` would teach. A kill at the limit does not show the peak.
predict::TrainingExample make_example(const RecordedJob& job, const Attempt& attempt) {
  predict::TrainingExample example = job.replay.example;
  example.end_time = predict::get_submit_time({.submit = attempt.end_time});
  if (attempt.result == AttemptResult::guard_kill) {
    const Seconds elapsed = attempt.end_time - attempt.start_time;
    example.outcome_kind = predict::OutcomeKind::censored;
    example.seconds = static_cast<float>(std::max(elapsed.count(), 1.0));
  } else if (attempt.result == AttemptResult::limit_kill) {
    const Bytes limit = attempt.sizing.request.limit;
    const auto outcome =
        predict::make_outcome({.state = State::out_of_memory},
                              {.required = limit, .retained_allocation = limit, .killed_at = limit})
            .value_or(*job.replay.outcome);
    example.outcome_kind = outcome.kind;
    example.required = predict::to_log(outcome.required);
    example.enforced = predict::to_log(outcome.enforced);
  }
  return example;
}

}  // namespace

LearningSizer::LearningSizer(std::span<const RecordedJob> jobs, const Workload& workload,
                             const TakeOverSettings& settings)
    : jobs_(jobs), workload_(workload), settings_(settings), first_sizings_(workload.jobs.size()) {
  if (workload.jobs.empty()) return;
  for (const RecordedJob& job : jobs) {
    if (job.replay.outcome && get_end_time(job.replay.example) < workload.jobs.front().submit_time)
      model_.add_attempt({job.replay.user, job.replay.example});
  }
}

void LearningSizer::train_until(Timestamp now) {
  model_.train_until(now.time_since_epoch().count(),
                     [&](const predict::OnlineModel::Attempt& ended) {
                       if (resizes_waiting_jobs())
                         last_end_by_user_[ended.user] = get_end_time(ended.example);
                       cached_sizing_.reset();
                     });
}

LearningSizer::SiblingKey LearningSizer::get_sibling_key(JobIndex job) const {
  const predict::ReplayJob& replay = get_recorded_job(job).replay;
  return {replay.user, replay.example.features.name, replay.request};
}

std::vector<predict::RunningSibling> LearningSizer::list_running_siblings(JobIndex job,
                                                                          Timestamp now) const {
  std::vector<predict::RunningSibling> siblings;
  const auto entry = start_times_by_sibling_key_.find(get_sibling_key(job));
  if (entry == start_times_by_sibling_key_.end()) return siblings;
  for (const auto& [index, start_time] : entry->second | std::views::take(kMaxSiblingCount))
    siblings.push_back({.elapsed = now - start_time});
  return siblings;
}

JobSizing LearningSizer::size_job(JobIndex job, Timestamp now) {
  if (!workload_.jobs[job].is_resizable) return {workload_.jobs[job].owner_request};
  train_until(now);
  const RecordedJob& recorded = get_recorded_job(job);
  if (!cached_sizing_ || !is_same_submission(get_recorded_job(cached_sizing_->first), recorded)) {
    const predict::ReplayJob& replay = recorded.replay;
    const auto siblings = list_running_siblings(job, now);
    const predict::Prediction prediction =
        predict_requests(replay.example.features, replay.request, replay.allocation_ratio,
                         model_.get_user_view(replay.user),
                         {.policy = settings_.hook.sizing_policy,
                          .is_limit_kept = settings_.hook.is_limit_kept,
                          .running_siblings = siblings});
    cached_sizing_ = {job, plan_job(recorded, prediction, settings_).sizing};
  }
  return cached_sizing_->second;
}

bool LearningSizer::is_outdated(JobIndex job, Timestamp sizing_time, Timestamp now) {
  if (!workload_.jobs[job].is_resizable) return false;
  train_until(now);
  const auto entry = last_end_by_user_.find(get_recorded_job(job).replay.user);
  return entry != last_end_by_user_.end() && entry->second >= sizing_time;
}

void LearningSizer::on_attempt_start(const Attempt& attempt) {
  if (attempt.number == 0) first_sizings_[attempt.job] = attempt.sizing;
  if (resizes_waiting_jobs())
    start_times_by_sibling_key_[get_sibling_key(attempt.job)][attempt.job] = attempt.start_time;
}

void LearningSizer::on_attempt_end(const Attempt& attempt) {
  if (resizes_waiting_jobs()) {
    const auto entry = start_times_by_sibling_key_.find(get_sibling_key(attempt.job));
    entry->second.erase(attempt.job);
    if (entry->second.empty()) start_times_by_sibling_key_.erase(entry);
  }
  const RecordedJob& job = get_recorded_job(attempt.job);
  if (!job.replay.outcome) return;
  const bool was_predicted = attempt.number == 0 && workload_.jobs[attempt.job].is_resizable;
  model_.add_attempt({job.replay.user, make_example(job, attempt),
                      was_predicted ? std::optional(attempt.sizing.request.limit) : std::nullopt});
}

}  // namespace jobfit::simulate
