#include <unistd.h>

#include "base/text.hpp"
#include "commands/all_commands.hpp"
#include "commands/policy_option.hpp"
#include "commands/store_options.hpp"
#include "render/diagnostics.hpp"
#include "schedulers/changed_input.hpp"
#include "schedulers/resubmit.hpp"
#include "schedulers/submit_command.hpp"
#include "services/lint_script.hpp"
#include "services/node_sizes.hpp"
#include "services/submit/measured_submission.hpp"
#include "services/submit/probe.hpp"
#include "services/submit/retry_monitor.hpp"
#include "services/suggestion.hpp"

namespace jobfit {
namespace {

struct SubmitOptions {
  TrailingArguments command;
  std::vector<std::string> inputs;
  PolicyOption policy;
  std::optional<int> max_retry_count;
  std::optional<int> probe_count;
  std::string scheduler;
  std::optional<std::string> store;
  bool dry_run = false;
  bool should_measure = false;
};

// `--input a.fq b.fq job.sh` leaves the script among the inputs.
void extract_script_from_inputs(SubmitOptions& options) {
  if (!options.command.values.empty() || options.inputs.size() < 2) return;
  const std::string text = read_file(options.inputs.back(), kMaxScriptSize).value_or("");
  if (!text.starts_with("#!") && !detect_script_scheduler(text, std::nullopt)) return;
  options.command.values.push_back(options.inputs.back());
  options.inputs.pop_back();
}

// A --dry-run after the script would be passed to the script, and the job would be submitted.
Result<> check_usage(const SubmitOptions& options) {
  const auto& arguments = options.command.values;
  if (options.max_retry_count && options.max_retry_count < 0)
    return make_error("--retry takes a number, zero or more");
  if (options.probe_count && options.probe_count < 1)
    return make_error("--probe takes a number, one or more");
  if (arguments.empty() || is_submit_program(arguments.front())) return {};
  for (const std::string_view option :
       {"--dry-run", "--retry", "--probe", "--policy", "--measure"}) {
    const auto matches_option = [&](std::string_view argument) {
      return consume_until(argument, '=') == option;
    };
    if (std::ranges::none_of(arguments, matches_option)) continue;
    return make_error("{} must precede the script; to pass it on, start with sbatch, bsub or qsub",
                      option);
  }
  return {};
}

// Returns whether the site's lint rules accept the submission with the planned request.
Result<bool> passes_lint(const SubmitPlan& plan, const LintFacts& facts, const Config& config,
                         bool should_measure) {
  if (const auto valid = check_lint_settings(config); !valid) return propagate_error(valid);
  SubmitInput input = plan.submission;
  if (plan.memory_request) {
    input = apply_input_changes(
        plan.submission, compute_memory_changes(plan.submission, *plan.memory_request, config));
  }
  const Submission final_submission =
      parse_submission(std::move(input), get_environment_variable, config);
  std::vector<Diagnostic> diagnostics = lint_submission(final_submission, facts, config);
  std::erase_if(diagnostics, [](const Diagnostic& diagnostic) {
    return !diagnostic.rejects_job &&
           (diagnostic.severity == Severity::note || diagnostic.code == "overridden_directive");
  });
  if (should_measure)
    std::erase_if(diagnostics, [](const Diagnostic& diagnostic) {
      return diagnostic.code == "partly_measured";
    });
  print_diagnostics(get_stderr(), final_submission, diagnostics);
  return std::ranges::none_of(diagnostics, &Diagnostic::rejects_job);
}

void print_wrapped_message(const std::string& text) {
  get_stderr().print(wrap_text(text, "jobfit: "));
}

// Scripts read the job ID from stdout, so only the scheduler's output is written there.
void forward_reply(const SubprocessResult& reply) {
  get_stderr().print(reply.error_output);
  get_stdout().print(reply.output);
  std::ignore = flush_output();
}

Result<int> submit_once(const SubmitPlan& plan, const SubprocessSpec& subprocess,
                        const RetrySettings& settings, const Config& config) {
  const auto reply = run_subprocess(subprocess);
  if (!reply) return propagate_error(reply);
  forward_reply(*reply);
  const auto recorded = locate_store(settings.store, config).and_then([&](const Path& store) {
    return record_submission(plan, parse_submitted_id(reply->output), Spool(store, geteuid()));
  });
  if (!recorded)
    print_message("cannot record the submission in the store: " + recorded.error().message);
  const std::string id = parse_submitted_id(reply->output);
  if (settings.probe_count == 0 || id.empty()) return reply->exit_code;
  auto resizer = make_submission_resizer(plan, settings, reply->output, config);
  if (!resizer) return make_error("the array will run unprobed: {}", resizer.error().message);
  run_probe(plan.submission, settings.probe_count, id, *resizer);
  return reply->exit_code;
}

Result<int> run_submit(SubmitOptions& options, const Config& config) {
  extract_script_from_inputs(options);
  if (const auto valid = check_usage(options); !valid) return report_usage_error(valid.error());
  const auto input_size = compute_input_size(options.inputs);
  if (!input_size) return propagate_error(input_size);
  auto submission = read_submission(options.command.values,
                                    parse_enum_name<Scheduler>(options.scheduler), config);
  if (!submission) return propagate_error(submission);
  const LintFacts facts = collect_lint_facts(*submission, config, /*with_history=*/false);
  const auto user_model = find_user_model("", SpoolScan::full, options.store, config);
  if (!user_model) print_message(user_model.error().message);
  SubmitPlan plan =
      plan_submission(std::move(*submission), *input_size, user_model.value_or(UserModel()),
                      options.policy.get_policy(), facts.nodes, config);

  const auto is_accepted = passes_lint(plan, facts, config, options.should_measure);
  if (!is_accepted) return propagate_error(is_accepted);
  if (!*is_accepted) return make_error("this site refuses such a job, so it was not submitted");
  if (options.should_measure) {
    if (const auto added = add_measurement(plan.submission, options.store); !added)
      return propagate_error(added);
  }
  RetrySettings settings{options.max_retry_count.value_or(0),
                         options.store,
                         forward_reply,
                         print_wrapped_message,
                         options.policy.get_policy(),
                         options.probe_count.value_or(0)};
  if (options.probe_count) {
    auto probe_options = make_probe_options(plan.submission, *options.probe_count, config);
    if (!probe_options) return report_usage_error(probe_options.error());
    settings.probe_options = std::move(*probe_options);
  }
  auto subprocess = make_submit_subprocess(plan, plan.memory_request, std::nullopt, config);
  if (!subprocess) return propagate_error(subprocess);
  subprocess->arguments.insert_range(subprocess->arguments.begin() + 1, settings.probe_options);
  print_wrapped_message(plan.explanation);
  if (options.dry_run) {
    get_stdout().print_line(sanitize_text(format_command_line(*subprocess, plan.submission)));
    return kExitSuccess;
  }
  if (!options.max_retry_count) return submit_once(plan, *subprocess, settings, config);
  return submit_with_retries(plan, settings, config).transform([](bool all_completed) {
    return all_completed ? kExitSuccess : kExitFailure;
  });
}

}  // namespace

Command make_submit_command() {
  const auto options = std::make_shared<SubmitOptions>();
  return {.name = "submit",
          .summary = "Submit a job with the suggested request, and retry it after a memory kill",
          .examples =
              "  jobfit submit job.sh\n"
              "  jobfit submit --dry-run --input reads.fq -- -p long job.sh\n"
              "  jobfit submit --policy lean --retry 3 < job.lsf",
          .options = {{"[SCHEDULER'S OPTIONS] SCRIPT [ARGUMENT]...", "", "", &options->command},
                      {"--dry-run", "", "Show the command, and submit nothing", &options->dry_run},
                      {"--measure", "", "Measure the whole job, without editing its script",
                       &options->should_measure},
                      {"--retry", "N", "Wait, and run each job again after up to N memory kills",
                       &options->max_retry_count},
                      {"--probe", "N", "Run N elements of the array first, then size the others",
                       &options->probe_count},
                      {"--input", "FILE", "The files or directories that the job will read",
                       &options->inputs},
                      options->policy.make_option(),
                      {"--scheduler", "NAME", "Submit to this scheduler", &options->scheduler,
                       list_enum_names<Scheduler>()},
                      {"--store", "DIR", "Where records are kept", &options->store}},
          .action = [options] {
            return load_validated_config().and_then(
                [&](const Config& config) { return run_submit(*options, config); });
          }};
}

}  // namespace jobfit
