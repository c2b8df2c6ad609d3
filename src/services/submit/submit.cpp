#include "services/submit/submit.hpp"

#include "analysis/lint/script_sizing.hpp"
#include "analysis/script/script_job.hpp"
#include "base/string_scanning.hpp"
#include "base/text.hpp"
#include "schedulers/changed_input.hpp"
#include "schedulers/resubmit.hpp"
#include "schedulers/rewrite.hpp"
#include "schedulers/sizing_mark.hpp"
#include "schedulers/submit_command.hpp"
#include "services/suggestion.hpp"

namespace jobfit {
namespace {

bool is_piped(const SubmitInput& input) {
  return !input.is_command && (input.file.empty() || input.requires_stdin);
}

}  // namespace

SubmitPlan plan_submission(Submission submission, std::optional<Bytes> input_size,
                           const UserModel& user_model, predict::Policy policy,
                           const NodeSizes& nodes, const Config& config) {
  SubmitPlan plan{std::move(submission)};
  plan.job = make_script_job(plan.submission);
  plan.job.input_size = input_size;
  plan.prediction = user_model.predict(
      plan.job,
      {.policy = policy, .is_request_per_core = requests_memory_per_core(plan.submission)});
  plan.nodes = nodes;
  plan.explanation = explain_prediction(plan.prediction);
  const predict::Basis basis = plan.prediction.basis;
  if (basis == predict::Basis::too_little_history) return plan;
  if (plan.submission.resources.is_heterogeneous) {
    plan.explanation =
        "The request is kept, since an option would apply to every component of this "
        "heterogeneous job.";
    return plan;
  }
  const auto& memory = plan.job.memory;
  if (plan.submission.resources.all_host_memory ||
      (basis == predict::Basis::other_names && !memory.request)) {
    plan.explanation = "The request is kept. " + plan.explanation;
    return plan;
  }

  const Recommendation recommendation =
      recommend_for_submission(plan.submission, plan.prediction, nodes, config, {.must_fit = true})
          .value();
  const MemoryRequest& memory_request = recommendation.memory_request;
  const auto allocation = memory.request.transform(
      [&](Bytes request) { return request * plan.prediction.allocation_ratio; });
  const std::string blocker = !allocation || memory_request.request < allocation
                                  ? find_reduction_blocker(plan.submission)
                                  : "";
  if (memory_request.request == allocation &&
      memory_request.limit <= std::max(memory.limit.value_or(memory_request.limit), *allocation)) {
    plan.explanation = fmt("The request is kept. {}",
                           coalesce_values(recommendation.bound_reason, recommendation.reason));
  } else if (!blocker.empty()) {
    plan.explanation = fmt("The request is kept. {} in total might be enough, but {}.",
                           memory_request.request, blocker);
  } else {
    plan.memory_request = memory_request;
    plan.explanation =
        fmt("Asking for {}{}. {}", memory_request.request,
            allocation ? fmt(" in place of {}", *allocation) : "", recommendation.reason);
  }
  return plan;
}

Result<SubprocessSpec> make_submit_subprocess(const SubmitPlan& plan,
                                              const std::optional<MemoryRequest>& memory_request,
                                              std::optional<std::int64_t> element,
                                              const Config& config) {
  const Submission& submission = plan.submission;
  std::vector<OptionChange> changes;
  if (memory_request) changes = compute_memory_changes(submission, *memory_request, config);
  if (element) changes.push_back(make_element_change(submission, *element));

  // With `sbatch --wait` or `bsub -K`, the command prints nothing until the job ends.
  SubprocessSpec subprocess{.arguments = {std::string(get_submit_program(submission.scheduler))},
                            .timeout = std::chrono::days(20)};
  if (memory_request || plan.job.input_size) {
    const std::string mark = format_sizing_mark(
        {memory_request ? memory_request->request : plan.job.memory.request,
         memory_request ? plan.job.memory.request : std::nullopt, plan.job.input_size});
    if (auto change = make_variable_change(submission, mark)) changes.push_back(std::move(*change));
    subprocess.environment.push_back(mark);
  }
  SubmitInput input = apply_input_changes(submission, changes);
  if (input.script != submission.script) pipe_edited_script(submission, input);
  subprocess.arguments.append_range(input.arguments);
  if (!is_piped(input)) {
    subprocess.arguments.append_range(input.operands);
  } else if (input.operands.size() > 1) {
    return make_error("a script that is piped to {} takes no arguments",
                      get_submit_program(submission.scheduler));
  } else {
    subprocess.input = input.script;
  }
  return subprocess;
}

std::string format_command_line(const SubprocessSpec& subprocess, const Submission& submission) {
  std::string text = join(subprocess.arguments | std::views::transform(quote_shell_word) |
                              std::ranges::to<std::vector>(),
                          " ");
  if (!subprocess.input.empty() && subprocess.input != submission.script)
    return text + "  # Its standard input is the script, with the new sizes.";
  if (is_piped(submission) && !submission.file.empty())
    text += " < " + quote_shell_word(submission.file);
  return text;
}

Result<> record_submission(const SubmitPlan& plan, const std::string& id, const Spool& spool) {
  if (id.empty() || (!plan.memory_request && !plan.job.input_size)) return {};
  return record_submission({.id = id,
                            .cores = {.original_request = plan.job.cores.request},
                            .memory = {.original_request = plan.job.memory.request},
                            .input_size = plan.job.input_size},
                           spool);
}

}  // namespace jobfit
