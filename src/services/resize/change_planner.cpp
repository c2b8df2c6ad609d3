#include "services/resize/change_planner.hpp"

#include "analysis/resize/queued_request.hpp"
#include "analysis/resize/requeue_history.hpp"
#include "base/string_scanning.hpp"
#include "schedulers/kept_limit.hpp"
#include "schedulers/option_parser.hpp"
#include "schedulers/sizing_mark.hpp"
#include "services/hook/opt_out.hpp"

namespace jobfit {
namespace {

// `kept_limit` is null unless the job would keep its limit.
std::string find_script_blocker(Scheduler scheduler, const QueuedJobDetails& details,
                                const KeptLimitSupport* kept_limit, const Config& config) {
  if (!details.script)
    return "its script, which may set a heap or a buffer, is not available as it was submitted";
  // Slurm's listing does not show --exclusive, nor LSF's -rn.
  const Submission directives = parse_submission(
      {.scheduler = scheduler, .script = *details.script},
      [](const char*) { return std::optional<std::string>(); }, config);
  if (directives.resources.exclusive) return "it takes whole nodes";
  return kept_limit != nullptr ? kept_limit->find_job_blocker(directives) : "";
}

}  // namespace

HookConstraints ChangePlanner::find_constraints(const SizedJob& sized,
                                                const QueuedJobDetails* details) const {
  const QueuedJob& job = sized.job;
  HookConstraints constraints{
      .has_opted_out = details != nullptr && !context_.settings.submitted_script &&
                       has_opt_out(details->script.value_or(""),
                                   std::array<std::string_view, 4>{
                                       job.name, job.comment, job.variables, details->variables}),
      .unchangeable_reason = std::string(job.unchangeable_reason)};
  if (sized.current.resources.all_host_memory)
    constraints.unchangeable_reason = "it takes whole nodes";
  if (sized.origin.has_kept_limit && !can_keep_limit(sized))
    constraints.unchangeable_reason = "the limit that the agent keeps for it cannot be changed";

  if (!context_.settings.may_lower) {
    constraints.reduction_blocker = "this command only raises requests";
  } else if (sized.origin.is_owner_override) {
    constraints.reduction_blocker = "its owner has replaced the request that jobfit set";
  } else if (job.restart_count > 0 || was_requeued(facts_.find_changes(job))) {
    constraints.reduction_blocker = "it has been requeued";
  } else if (details != nullptr) {
    const KeptLimitSupport* kept_limit = context_.policy.is_limit_kept && can_keep_limit(sized)
                                             ? get_backend(context_.queue.scheduler).kept_limit
                                             : nullptr;
    constraints.reduction_blocker =
        find_script_blocker(context_.queue.scheduler, *details, kept_limit, context_.config);
    if (constraints.reduction_blocker.empty() && kept_limit != nullptr)
      constraints.reduction_blocker = kept_limit->find_job_blocker(sized.current);
  }
  return constraints;
}

ChangePlanner::SizedJob ChangePlanner::describe_job(const QueuedJob& job,
                                                    const QueuedJobDetails* details) const {
  std::vector<std::string> arguments = job.arguments;
  if (details != nullptr && details->memory_option_correction) {
    const auto& [assumed, actual] = *details->memory_option_correction;
    for (std::string& argument : arguments) {
      if (argument.starts_with(assumed)) argument.replace(0, assumed.size(), actual);
    }
  }
  SizedJob sized{
      job, parse_queued_request(context_.queue.scheduler, std::move(arguments), context_.config)};
  sized.current.resources.name = job.name;
  if (details != nullptr) sized.current.script = details->script.value_or("");
  sized.origin = facts_.find_origin(job, sized.current);
  sized.running_siblings = facts_.find_running_siblings(
      job, sized.origin.original ? sized.origin.original->request
                                 : get_requested_size(sized.current).value_or(Bytes()));
  sized.constraints = find_constraints(sized, details);
  return sized;
}

// Where the scheduler has one size, the agent reads the limit from the job's comment.
bool ChangePlanner::can_keep_limit(const SizedJob& sized) const {
  const Scheduler scheduler = context_.queue.scheduler;
  return get_traits(scheduler).has_separate_limit ||
         (!get_job_control(scheduler).comment_option.empty() && sized.job.is_requeueable);
}

ResizeInput ChangePlanner::make_input(const SizedJob& sized) const {
  ResizeInput input{sized.current,           sized.origin.original,
                    sized.origin.input_size, facts_.get_model_view(),
                    sized.running_siblings,  facts_.count_outcomes(sized.job),
                    context_.policy,         sized.constraints,
                    context_.nodes,          context_.config};
  input.policy.is_limit_kept &= can_keep_limit(sized);
  return input;
}

PlannedChange ChangePlanner::make_change(const SizedJob& sized, ChangeKind kind,
                                         const MemoryRequest& memory_request,
                                         std::string reason) const {
  const QueuedJob& job = sized.job;
  const Submission changed = apply_memory_request(sized.current, memory_request, context_.config);
  const Bytes previous = get_requested_size(sized.current).value_or(Bytes());
  const MemoryRequest original = sized.origin.original.value_or(
      MemoryRequest{previous, sized.current.resources.limit.value_or(previous)});
  PlannedChange planned{{.kind = kind,
                         .scheduler = context_.queue.scheduler,
                         .cluster = job.cluster,
                         .user = job.user,
                         .original_request = original.request,
                         .previous_request = previous,
                         .request = get_requested_size(changed).value_or(Bytes()),
                         .reason = std::move(reason)}};
  RequestChange& change = planned.change;
  if (original.limit != original.request) change.original_limit = original.limit;
  change.limit = memory_request.is_limit_kept ? memory_request.limit : changed.resources.limit;
  if (change.limit == change.request) change.limit.reset();
  if (kind != ChangeKind::shrink) planned.options = job.update_options;
  planned.options.append_range(format_memory_arguments(changed, memory_request.is_limit_kept));
  const std::string_view comment_option = get_job_control(change.scheduler).comment_option;
  if (!comment_option.empty() && (memory_request.is_limit_kept || find_sizing_mark(job.comment))) {
    const SizingMark mark{change.request, original.request, sized.origin.input_size,
                          memory_request.is_limit_kept ? change.limit : std::nullopt};
    planned.options.append_range(
        make_option_arguments(comment_option, append_sizing_mark(job.comment, mark)));
  }
  return planned;
}

JobPlan ChangePlanner::plan_waiting_job(const QueuedJob& job,
                                        const QueuedJobDetails* details) const {
  const SizedJob sized = describe_job(job, details);
  if (!context_.policy.covers_queue(sized.current.resources.queue))
    return {.reason = "hook.queues does not list its queue."};
  if (sized.current.memory.empty()) return {.reason = "It has no memory request."};
  ResizeDecision decision = decide_waiting_request(make_input(sized));
  if (!decision.memory_request)
    return {.reason = std::move(decision.reason), .is_blocked = decision.is_blocked};
  PlannedChange planned =
      make_change(sized, ChangeKind::resize, *decision.memory_request, decision.reason);
  const RequestChange& change = planned.change;
  if (change.request == change.previous_request &&
      change.limit.value_or(change.request) ==
          sized.current.resources.limit.value_or(change.request))
    return {.reason = std::move(decision.reason)};
  const auto is_same_change = [&](const RequestChange* earlier) {
    return earlier->previous_request == change.previous_request &&
           earlier->request == change.request;
  };
  if (sized.origin.is_owner_override &&
      std::ranges::any_of(facts_.find_changes(job), is_same_change))
    return {.reason = "Its owner has undone that change.", .is_blocked = true};
  return {std::move(planned)};
}

bool ChangePlanner::can_shrink_jobs() const {
  const Scheduler scheduler = context_.queue.scheduler;
  return context_.settings.may_lower &&
         (get_traits(scheduler).has_separate_limit ||
          (context_.policy.is_limit_kept && !get_job_control(scheduler).comment_option.empty()));
}

JobPlan ChangePlanner::plan_running_job(const QueuedJob& job,
                                        const QueuedJobDetails* details) const {
  const Sibling* sibling = facts_.find_sibling(job);
  const auto peak = sibling != nullptr && sibling->attempt.job.state == State::running
                        ? get_running_peak(*sibling)
                        : std::nullopt;
  if (!peak) return {};
  const SizedJob sized = describe_job(job, details);
  const bool has_separate_limit = get_traits(context_.queue.scheduler).has_separate_limit;
  // A site may derive a missing limit from the reservation, and Slurm shrinks only a size per node.
  if (!context_.policy.covers_queue(sized.current.resources.queue) || !can_keep_limit(sized) ||
      (has_separate_limit ? !sized.current.resources.limit
                          : requests_memory_per_core(sized.current)))
    return {};
  ResizeDecision decision = decide_running_reservation(make_input(sized), *peak);
  if (!decision.memory_request) return {};
  return {
      make_change(sized, ChangeKind::shrink, *decision.memory_request, std::move(decision.reason))};
}

JobPlan ChangePlanner::plan_killed_job(const QueuedJob& job, const Sibling& killed,
                                       const QueuedJobDetails& details) const {
  const auto refuse = [](std::string_view clause) {
    return JobPlan{.reason = fmt("It was killed for memory, but is not requeued: {}.", clause),
                   .is_blocked = true};
  };
  const SizedJob sized = describe_job(job, &details);
  if (!context_.policy.covers_queue(sized.current.resources.queue)) return {};
  if (sized.constraints.has_opted_out) return refuse("its owner has opted out");
  if (!job.is_requeueable) return refuse("it was submitted as a job that must not be requeued");
  if (!sized.constraints.unchangeable_reason.empty())
    return refuse(sized.constraints.unchangeable_reason);
  if (!killed.explanation.retry_blocker.empty()) return refuse(killed.explanation.retry_blocker);
  const RetryState last = apply_requeues({}, facts_.find_changes(job));
  const int max_retry_count = context_.settings.max_retry_count;
  const auto next = plan_requeue(
      make_input(sized), killed.attempt.job, killed.explanation.demand, last,
      RetryPolicy::from_config(context_.config, max_retry_count, killed.is_limit_below_request));
  if (!next) return refuse(next.error().message);
  const bool is_miscounted = killed.explanation.verdict == Verdict::miscounted;
  PlannedChange planned = make_change(
      sized, ChangeKind::requeue, next->memory_request,
      fmt("It was killed for memory{}. This is retry {} of {}.",
          is_miscounted ? " that it did not need" : "", next->retry_count, max_retry_count));
  planned.change.killed_start = killed.attempt.job.start;
  return {std::move(planned)};
}

}  // namespace jobfit
