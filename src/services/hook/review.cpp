#include "services/hook/review.hpp"

#include <grp.h>
#include <unistd.h>

#include <ranges>

#include "analysis/lint/lint.hpp"
#include "analysis/lint/script_sizing.hpp"
#include "analysis/script/script_job.hpp"
#include "analysis/sizing/time_estimate_change.hpp"
#include "base/regular_file.hpp"
#include "schedulers/changed_input.hpp"
#include "schedulers/kept_limit.hpp"
#include "schedulers/submit_command.hpp"
#include "services/effective_user.hpp"
#include "services/hook/opt_out.hpp"
#include "services/hook/site_qualification.hpp"
#include "services/node_sizes.hpp"
#include "services/suggestion.hpp"
#include "store/layout.hpp"

namespace jobfit {
namespace {

std::vector<std::string> get_group_names(const std::string& user) {
  const auto entry = find_user(user);
  if (!entry) return {};
  std::vector<std::string> names;
  for (const gid_t gid : entry->get_groups()) {
    if (const group* group_entry = getgrgid(gid)) names.emplace_back(group_entry->gr_name);
  }
  return names;
}

// A hook that reviews another user's job runs on the server, and receives the job's variables.
std::string describe_opt_out_variable(const HookRequest& request) {
  if (request.user.empty()) return fmt("submit it with {}=1 in the environment", kOptOutVariable);
  return fmt("submit it with {} {}=1",
             get_backend(request.submission.scheduler).syntax.variable_option, kOptOutVariable);
}

// A hook on the server runs as root. It reads a shared store with the effective IDs of `user`, so
// that the model includes that user's spool, whose files root must not follow or write.
Result<UserModel> find_submitter_model(const std::string& user, const Config& config) {
  const auto load_model = [&] {
    return find_user_model(user, SpoolScan::bounded, std::nullopt, config);
  };
  const auto store = locate_store(std::nullopt, config);
  const auto account = store && acts_for_users({*store}) ? find_user(user) : std::nullopt;
  if (!account) return load_model();
  Result<UserModel> user_model;
  const Result<> switched = run_as_user(*account, [&] {
    user_model = load_model();
    return Result<>();
  });
  if (!switched) return propagate_error(switched);
  return user_model;
}

// `submission` is that of `request`, with the job's commands in place of a missing script.
HookConstraints find_constraints(const HookRequest& request, const Submission& submission,
                                 const HookPolicy& rules) {
  const auto option_values = submission.options | std::views::transform(&SubmitOption::value);
  return {.has_opted_out = has_opt_out(request.submission.script, option_values) ||
                           get_environment_variable(kOptOutVariable),
          .unchangeable_reason = request.read_only_reason.empty()
                                     ? find_reduction_blocker(submission)
                                     : request.read_only_reason,
          .has_read_script = !submission.script.empty(),
          .reduction_blocker =
              rules.is_limit_kept
                  ? get_backend(submission.scheduler).kept_limit->find_job_blocker(submission)
                  : "",
          .opt_out_instruction = describe_opt_out_variable(request)};
}

struct JobReview {
  HookDecision decision;
  std::optional<OptionChange> time_estimate_change;
};

JobReview review_job(const HookRequest& request, const UserModel& user_model,
                     const HookPolicy& rules, const NodeSizes& nodes, const Config& config) {
  Submission submission = request.submission;
  if (submission.script.empty()) submission.script = request.commands;
  JobAttempt job = make_script_job(submission);
  job.submit = floor<std::chrono::seconds>(now());
  HookConstraints constraints = find_constraints(request, submission, rules);
  predict::PredictionOptions options = make_prediction_options(rules, constraints);
  options.is_request_per_core = requests_memory_per_core(submission);
  const predict::Prediction prediction = user_model.predict(job, options);

  JobReview review;
  // An estimate kills nothing, so `fill` sets it too. The time limit and the cores never change.
  if (rules.mode != HookMode::advise && !constraints.has_opted_out) {
    review.time_estimate_change =
        make_time_estimate_change(request.submission, prediction.resources, config);
  }
  if (submission.resources.all_host_memory || (request.has_unreadable_limit && !job.memory.request))
    return review;
  const auto recommendation = recommend_for_submission(
      submission, prediction, nodes, config, {.site_bounds = rules.bounds, .must_fit = true});
  if (!recommendation) return review;
  const auto allocation = job.memory.request.transform(
      [&](Bytes requested) { return requested * prediction.allocation_ratio; });
  constraints.has_opted_out |= read_sizing_mark(get_environment_variable, allocation).has_value();
  review.decision = decide_hook_action(job, prediction, *recommendation, rules, constraints);
  return review;
}

// Sets the changes and the mark that apply `memory_request` to `submission`.
void set_changes(const Submission& submission, const MemoryRequest& memory_request,
                 const Config& config, HookResponse& response) {
  const auto kept_limit =
      memory_request.is_limit_kept ? std::optional(memory_request.limit) : std::nullopt;
  const SizingMark mark{.request = memory_request.request,
                        .original_request = make_job_attempt(submission).memory.request,
                        .kept_limit = kept_limit};
  response.changes = compute_memory_changes(submission, memory_request, config);
  response.mark_assignment = format_sizing_mark(mark);
  if (!kept_limit) return;
  const std::string key(get_backend(submission.scheduler).kept_limit->comment_option);
  if (!key.empty())
    response.changes.push_back(
        {std::nullopt, key, append_sizing_mark(submission.get_value(key), mark)});
}

void add_diagnostics(const Submission& submission, bool hides_limit, NodeSizes nodes,
                     const Config& config, HookResponse& response) {
  for (const Diagnostic& diagnostic :
       lint_submission(submission, {.nodes = std::move(nodes)}, config)) {
    if (hides_limit && (diagnostic.code == "no_memory" || diagnostic.code == "memory_not_reserved"))
      continue;
    // The scheduler validates its own options, and may accept some that jobfit does not know.
    if (!diagnostic.rejects_job &&
        (diagnostic.severity == Severity::note || diagnostic.code == "unknown_option" ||
         diagnostic.code == "overridden_directive"))
      continue;
    response.rejects_job |= diagnostic.rejects_job;
    response.messages.push_back(fmt("{}{} {} [{}{}]",
                                    diagnostic.line > 0 ? fmt("Line {}: ", diagnostic.line) : "",
                                    diagnostic.message, diagnostic.fix, diagnostic.code,
                                    diagnostic.rejects_job ? ", which this site refuses" : ""));
  }
}

}  // namespace

bool is_user_covered(const HookPolicy& rules, const std::string& user) {
  return rules.covers_user(
      user, rules.groups.empty() ? std::vector<std::string>() : get_group_names(user));
}

Result<HookResponse> review_submission(const HookRequest& request, const Config& config) {
  const Submission& submission = request.submission;
  const HookPolicy rules = load_hook_policy(submission.scheduler, config);
  const JobAttempt job = make_job_attempt(submission);
  const std::string user = request.user.empty() ? get_user_name(geteuid()) : request.user;
  HookResponse response;
  if (!rules.covers_queue(job.queue) || !is_user_covered(rules, user)) return response;

  NodeSizes nodes = get_cached_node_sizes(submission.scheduler, config);
  const auto user_model = find_submitter_model(user, config);
  if (!user_model) return propagate_error(user_model);
  const auto [decision, time_estimate_change] =
      review_job(request, *user_model, rules, nodes, config);
  response.rejects_job = decision.is_rejected;
  if (!decision.message.empty()) response.messages.push_back(decision.message);

  if (decision.memory_request) set_changes(submission, *decision.memory_request, config, response);
  // Lint the modified submission, so that a job whose request the hook supplies is not refused.
  // Under a kept limit, the owner's request is still what the job may use.
  add_diagnostics(decision.memory_request && !decision.memory_request->is_limit_kept
                      ? parse_submission(apply_input_changes(submission, response.changes),
                                         get_environment_variable, config)
                      : submission,
                  request.has_unreadable_limit, std::move(nodes), config, response);
  if (response.rejects_job && decision.memory_request)
    response.messages.erase(response.messages.begin());
  response.changes.append_range(time_estimate_change);
  if (response.rejects_job) response.changes.clear();
  return response;
}

Result<HookResponse> review_options(Scheduler scheduler, std::span<const std::string> arguments,
                                    const std::string& user, const Config& config) {
  SubmitInput input = make_hook_input(scheduler, arguments);
  // The scheduler has already consumed a pipe.
  if (user.empty() && !input.file.empty())
    input.script = read_regular_file(input.file, kMaxScriptSize).value_or(input.script);
  return review_submission(
      {parse_submission(std::move(input), get_environment_variable, config), user}, config);
}

}  // namespace jobfit
