#include "services/jobs/suggest.hpp"

#include "analysis/lint/script_changes.hpp"
#include "analysis/lint/script_sizing.hpp"
#include "analysis/script/script_job.hpp"
#include "analysis/sizing/record_changes.hpp"
#include "base/text.hpp"
#include "model/job_id.hpp"
#include "model/merge.hpp"
#include "schedulers/submit_command.hpp"
#include "services/jobs/job_loader.hpp"
#include "services/node_sizes.hpp"
#include "services/suggestion.hpp"
#include "store/history/history.hpp"
#include "store/spool/spool.hpp"

namespace jobfit {
namespace {

struct Subject {
  JobAttempt job;
  Evidence evidence;
  std::optional<Submission> script;
  DemandEstimate demand;    // Of a past job.
  bool is_recorded = true;  // False for a name that no stored job has.
};

std::optional<Subject> find_latest_by_name(const std::string& name, const SuggestQuery& query,
                                           const Config& config) {
  const auto stored_jobs = locate_store(query.store, config).and_then([&](const Path& store) {
    return find_jobs(store, {.user = query.user, .name = name}, 1);
  });
  if (!stored_jobs || stored_jobs->empty()) return std::nullopt;
  return Subject{stored_jobs->back().job, stored_jobs->back().evidence, std::nullopt,
                 stored_jobs->back().demand};
}

// Only the store has a job's input size, even if the scheduler still has a record of the job.
JobAttempt merge_stored_fields(JobAttempt job, const SuggestQuery& query, const Config& config) {
  const auto stored_jobs = locate_store(query.store, config).and_then([&](const Path& store) {
    return find_jobs_by_id(store, {&job.id, 1});
  });
  if (!stored_jobs) return job;
  const auto latest = std::ranges::find_last_if(*stored_jobs, [&](const StoredJob& stored) {
    return job.user.empty() || stored.job.user == job.user;
  });
  if (!latest.empty()) merge_missing_fields(job, latest.front().job);
  return job;
}

Result<Subject> resolve_subject(const SuggestQuery& query, const Config& config) {
  const std::string& argument = query.subject;
  if (std::error_code ignored;
      argument == "-" || (std::filesystem::exists(argument, ignored) &&
                          !std::filesystem::is_directory(argument, ignored))) {
    auto script = read_submission({&argument, 1}, query.scheduler, config);
    if (script) return Subject{make_script_job(*script), {}, std::move(*script)};
    // `jobfit run ./simulate` stores its records under the program's name.
    if (auto job = find_latest_by_name(Path(argument).filename(), query, config)) return *job;
    return propagate_error(script);
  }
  if (auto job = find_latest_by_name(argument, query, config)) return *job;
  if (is_job_id(argument) || argument.starts_with("run-")) {
    auto loaded = load_attempts({.arguments = {argument}, .store = query.store}, config);
    if (!loaded) return propagate_error(loaded);
    std::erase_if(loaded->attempts, [&](const LoadedAttempt& candidate) {
      return !query.user.empty() && candidate.job.user != query.user;
    });
    if (!loaded->attempts.empty()) {
      const LoadedAttempt& attempt = loaded->attempts.back();
      const TerminationContext context = make_termination_context(attempt);
      return Subject{merge_stored_fields(attempt.job, query, config), attempt.evidence,
                     std::nullopt, estimate_demand(context, classify_termination(context).verdict)};
    }
    if (!loaded->errors.empty()) return make_error("{}", loaded->errors.front());
    return make_error("{} has no job {}", query.user, argument);
  }
  const auto script_extensions =
      split_words(".sh .bash .slurm .sbatch .pbs .lsf .bsub .sge .qsub .job");
  if (argument.contains('/') ||
      std::ranges::contains(script_extensions, Path(argument).extension().native()))
    return make_error("there is no script {}", argument);
  return Subject{.job = {.name = argument}, .is_recorded = false};
}

// A store may hold other users' jobs, or its owner's jobs under another cluster's login.
Result<predict::Prediction> predict_for_owner(JobAttempt job, bool is_request_per_core,
                                              const SuggestQuery& query, const Config& config) {
  job.submit = floor<std::chrono::seconds>(now());  // The prediction is for its next run.
  const auto predict_for_user = [&](const std::string& user) {
    return find_user_model(user, SpoolScan::full, query.store, config)
        .transform([&](const UserModel& user_model) {
          return user_model.predict(
              job, {.policy = query.policy, .is_request_per_core = is_request_per_core});
        });
  };
  const std::string& user = query.user.empty() ? job.user : query.user;
  auto prediction = predict_for_user(user);
  if (!prediction || !user.empty() || prediction->recent_runs.completed_count > 0 ||
      prediction->resources.recent_demand.run_time || job.name.empty() ||
      prediction->basis == predict::Basis::last_kill) {
    return prediction;
  }
  const auto same_name_job = find_latest_by_name(job.name, query, config);
  return same_name_job && !same_name_job->job.user.empty()
             ? predict_for_user(same_name_job->job.user)
             : prediction;
}

void recommend_for_script(const Submission& script, const NodeSizes& nodes, const Config& config,
                          Suggestion& suggestion) {
  suggestion.recommendation =
      recommend_for_submission(script, suggestion.prediction, nodes, config);
  const LintFacts facts{.nodes = nodes};
  const auto& memory = suggestion.recommendation;
  suggestion.changes = recommend_script_changes({script, facts, config}, suggestion.prediction,
                                                memory ? &memory->memory_request : nullptr)
                           .changes;
}

// Whether the past job shows that its request was too small. The prediction may not include that
// job, since only the scheduler may have its record.
bool has_outgrown_request(const Subject& subject) {
  const DemandEstimate& demand = subject.demand;
  const auto reserved = subject.job.memory.get_entitlement();
  return demand.killed_at || demand.miscounted_usage || demand.setting_demand ||
         (reserved && demand.required > *reserved * 1.05);
}

void recommend_for_past_job(const Subject& subject, const SuggestQuery& query,
                            const NodeSizes& nodes, const Config& config, Suggestion& suggestion) {
  const bool is_same_job =
      !query.cores && query.inputs.empty() && subject.job.name != query.subject;
  const JobAttempt& job = suggestion.job;
  suggestion.recommendation = recommend_resources(
      {.job = job,
       .nodes = nodes,
       .demand = is_same_job && has_outgrown_request(subject) ? &subject.demand : nullptr,
       .prediction = &suggestion.prediction,
       .lower_bound = compute_past_job_lower_bound({subject.job, subject.evidence}, subject.demand,
                                                   suggestion.prediction)});
  Evidence evidence = job.scheduler == subject.job.scheduler ? subject.evidence : Evidence();
  if (job.cores.get_reserved() != subject.job.cores.get_reserved())
    evidence.memory_core_count = job.cores.request;
  auto& memory = suggestion.recommendation;
  if (query.scheduler) evidence.workflow_manager.reset();
  if (memory) add_record_directive(*memory, {job, evidence}, config);
  suggestion.changes =
      recommend_record_changes({job, evidence, nodes, suggestion.prediction.resources.recent_demand,
                                memory ? &*memory : nullptr},
                               config);
}

}  // namespace

Result<Suggestion> suggest_request(const SuggestQuery& query, const Config& config) {
  const auto input_size = compute_input_size(query.inputs);
  if (!input_size) return propagate_error(input_size);
  const auto subject = resolve_subject(query, config);
  if (!subject) return propagate_error(subject);

  JobAttempt job = subject->job;
  // A name selects any run of the job, whereas an ID also implies that job's input size.
  if (*input_size || job.name == query.subject) job.input_size = *input_size;
  if (query.cores) job.cores = {.original_request = query.cores, .request = query.cores};
  if (query.scheduler) job.scheduler = query.scheduler;
  if (!job.scheduler && !subject->evidence.workflow_manager)
    job.scheduler = detect_local_scheduler(config);
  const auto prediction = predict_for_owner(
      job, subject->script && requests_memory_per_core(*subject->script), query, config);
  if (!prediction) return propagate_error(prediction);

  Suggestion result{job, *prediction};
  // With neither a request nor similar jobs, a prediction would follow only unrelated jobs.
  if (!subject->is_recorded && prediction->basis < predict::Basis::similar_jobs &&
      !prediction->resources.recent_demand.run_time)
    return Suggestion{.job = job, .is_subject_known = false};
  const NodeSizes nodes = get_current_node_sizes(job.scheduler, config);
  if (subject->script) {
    recommend_for_script(*subject->script, nodes, config, result);
  } else {
    recommend_for_past_job(*subject, query, nodes, config, result);
  }
  // The kill probability is valid only for the predicted size.
  if (result.recommendation && !prediction->retry_sequence.empty() &&
      result.recommendation->memory_request.limit != prediction->retry_sequence.front() &&
      result.recommendation->memory_request.request != prediction->required) {
    result.prediction.kill_probability.reset();
  }
  return result;
}

}  // namespace jobfit
