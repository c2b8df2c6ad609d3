#include "services/jobs/suggest_workflow.hpp"

#include <map>

#include "analysis/predict/run_counts.hpp"
#include "analysis/sizing/resource_sizing.hpp"
#include "analysis/usage/resource_usage.hpp"
#include "base/string_scanning.hpp"
#include "model/attempt_matching.hpp"
#include "model/usage.hpp"
#include "services/jobs/job_loader.hpp"
#include "services/node_sizes.hpp"
#include "services/suggestion.hpp"
#include "store/history/history.hpp"

namespace jobfit {
namespace {

constexpr int kFormulaPointCount = 5;

struct StepHistory {
  JobRecord latest;
  std::optional<DemandEstimate> demand;  // Of tasks that the store may lack.
  int completed_count = 0;
  std::optional<Bytes> min_input_size;
  std::optional<Bytes> max_input_size;

  void add_task(const JobRecord& task) {
    const JobAttempt& job = task.job;
    if (get_last_seen(job) >= get_last_seen(latest.job)) latest = task;
    if (job.state != State::completed || !select_peak(job)) return;
    ++completed_count;
    update_maximum(max_input_size, job.input_size);
    if (job.input_size)
      min_input_size = std::min(*job.input_size, min_input_size.value_or(*job.input_size));
  }
};

using HistoryByStep = std::map<std::string, StepHistory>;

Result<HistoryByStep> load_steps_from_path(const SuggestQuery& query, const Config& config) {
  HistoryByStep steps;
  const auto on_task = [&](const LoadedAttempt& task) {
    StepHistory& history = steps[task.job.name];
    history.add_task(task);
    const TerminationContext context = make_termination_context(task);
    if (!history.demand) history.demand.emplace();
    merge_demand(*history.demand, estimate_demand(context, classify_termination(context).verdict));
  };
  const auto loaded =
      load_attempts({.arguments = {query.subject}, .store = query.store}, config, on_task);
  if (!loaded) return propagate_error(loaded);
  if (!loaded->errors.empty()) return make_error("{}", loaded->errors.front());
  return steps;
}

Result<HistoryByStep> load_steps_from_store(const SuggestQuery& query, const Config& config) {
  HistoryByStep steps;
  const auto on_job = [&](const StoredJob& task) {
    if (const auto step = parse_step_name(task.job.name, query.subject))
      steps[std::string(*step)].add_task(task);
  };
  return locate_store(query.store, config)
      .and_then([&](const Path& store) {
        return for_each_stored_job(store, {.user = query.user}, JobOrder::end, on_job);
      })
      .transform([&] { return std::move(steps); });
}

// Sizes the tasks of one step.
class StepSizer {
 public:
  StepSizer(const StepHistory& history, const UserModel& model, NodeSizes nodes,
            predict::Policy policy)
      : history_(history), model_(model), nodes_(std::move(nodes)), policy_(policy) {}

  // Absent with too little history.
  std::optional<StepSettings> compute_settings(bool can_use_input_size) const {
    JobAttempt job = history_.latest.job;
    job.input_size.reset();  // One setting applies to all of the step's tasks.
    const predict::Prediction prediction = model_.predict(job, {.policy = policy_});
    const auto recommendation = recommend(job, prediction);
    if (!recommendation) return std::nullopt;
    StepSettings settings{.retry_sequence = {recommendation->memory_request.limit}};
    settings.retry_sequence.append_range(recommendation->retry_limits);
    if (can_use_input_size) settings.formula = fit_formula(job);
    if (prediction.basis != predict::Basis::similar_jobs) return settings;
    // More threads may need more memory, and a larger input more time.
    const ResourceDemand& demand = prediction.resources.recent_demand;
    const int cores = job.cores.get_reserved().value_or(1);
    job.wall_time.limit.reset();  // The new limit allows for the new core count.
    const auto new_cores = recommend_resource_changes({job, nodes_, demand}).cores;
    if (demand.core_sample_count >= predict::kMinCompletedRunCount && new_cores < cores)
      settings.cores = new_cores;
    if (!settings.formula && demand.completed_count >= kMinTimeSampleCount) {
      settings.time_limit = compute_sufficient_time(
          demand, estimate_slowdown(demand, cores, settings.cores.value_or(cores)));
    }
    return settings;
  }

 private:
  std::optional<Recommendation> recommend(const JobAttempt& job,
                                          const predict::Prediction& prediction) const {
    const auto& demand = history_.demand;
    const bool has_prediction = prediction.basis >= predict::Basis::similar_jobs;
    const bool uses_demand =
        demand && (demand->has_unresolved_kill() ||
                   (history_.completed_count >= predict::kMinCompletedRunCount &&
                    (!has_prediction || policy_ == predict::Policy::safe)));
    return recommend_resources(
        {.job = job,
         .nodes = nodes_,
         .demand = uses_demand ? &*demand : nullptr,
         .prediction = has_prediction ? &prediction : nullptr,
         .lower_bound = compute_past_job_lower_bound(history_.latest, {}, prediction)});
  }

  std::optional<InputFormula> fit_formula(JobAttempt job) const {
    if (!history_.min_input_size || !history_.max_input_size) return std::nullopt;
    const Bytes range = *history_.max_input_size - *history_.min_input_size;
    std::vector<SizeAtInput> points;
    for (int index = 0; index < kFormulaPointCount; ++index) {
      const Bytes input_size = *history_.min_input_size + range * index / (kFormulaPointCount - 1);
      job.input_size = input_size;
      const predict::Prediction prediction = model_.predict(job, {.policy = policy_});
      const auto recommendation = recommend(job, prediction);
      if (!recommendation || !prediction.uses_input_size) return std::nullopt;
      points.push_back({input_size, recommendation->memory_request.limit});
    }
    return fit_input_formula(points);
  }

  const StepHistory& history_;
  const UserModel& model_;
  NodeSizes nodes_;
  predict::Policy policy_;
};

}  // namespace

Result<WorkflowSuggestion> suggest_workflow(const SuggestQuery& query, WorkflowManager manager,
                                            const Config& config) {
  // A pipeline's name is often also that of its directory.
  std::error_code ignored;
  const auto status = std::filesystem::status(query.subject, ignored);
  auto steps = is_regular_file(status) ? HistoryByStep() : load_steps_from_store(query, config);
  if (steps && steps->empty() && exists(status)) steps = load_steps_from_path(query, config);
  if (!steps) return propagate_error(steps);
  if (steps->empty()) return make_error("no job's name starts with '{}.'", query.subject);

  WorkflowSuggestion result;
  std::map<std::string, UserModel> user_models;
  for (const auto& [step, history] : *steps) {
    const JobAttempt& job = history.latest.job;
    if (!is_step_name(step, manager)) {
      result.warnings.push_back(
          fmt("'{}' is left out: it is not the name of a rule or process", step));
      continue;
    }
    if (job.nodes > 1) {
      result.warnings.push_back(fmt("{} is left out: it runs on several nodes", step));
      continue;
    }
    const std::string& user = query.user.empty() ? job.user : query.user;
    if (!user_models.contains(user)) {
      auto user_model = find_user_model(user, SpoolScan::full, query.store, config);
      if (!user_model) return propagate_error(user_model);
      user_models.emplace(user, std::move(*user_model));
    }
    const StepSizer sizer(history, user_models.at(user),
                          get_current_node_sizes(job.scheduler, config), query.policy);
    // Only Snakemake's settings can read the size of a task's input.
    if (auto settings = sizer.compute_settings(manager == WorkflowManager::snakemake)) {
      result.steps.emplace_back(std::move(*settings)).step = step;
    } else {
      result.warnings.push_back(fmt("{} is left out: it has too little history", step));
    }
  }
  if (result.steps.empty())
    return make_error("no step can be sized yet; {}", result.warnings.front());
  return result;
}

}  // namespace jobfit
