#include <sys/time.h>
#include <unistd.h>

#include <csignal>

#include "base/text.hpp"
#include "commands/core_commands.hpp"
#include "render/measurement_text.hpp"
#include "schedulers/backend.hpp"
#include "schedulers/sizing_mark.hpp"
#include "services/hook/job_end.hpp"
#include "services/hook/review.hpp"
#include "services/hook/table.hpp"
#include "services/hook/table_registration.hpp"
#include "services/suggestion.hpp"
#include "store/spool/spool.hpp"

namespace jobfit {
namespace {

struct HookOptions {
  TrailingArguments arguments;
  std::string scheduler;
  std::string user;
  std::string operand;
  std::optional<std::string> store;
};

std::string_view g_original_script;  // Printed on timeout.

void handle_timeout(int /*signal*/) {
  for (ssize_t count = 0; !g_original_script.empty() && count >= 0;
       g_original_script.remove_prefix(std::max(count, 0L))) {
    count = write(STDOUT_FILENO, g_original_script.data(), g_original_script.size());
  }
  _exit(kExitSuccess);
}

void set_timeout(double seconds) {
  const auto microseconds = static_cast<std::int64_t>(std::min(seconds, 600.0) * 1e6);
  const itimerval timer{.it_value = {microseconds / 1'000'000, microseconds % 1'000'000}};
  std::signal(SIGALRM, handle_timeout);
  setitimer(ITIMER_REAL, &timer, nullptr);
}

// On any error or timeout the response is empty, so the job is submitted unchanged.
template <class Response>
Response run_fail_open(double default_timeout_seconds,
                       std::function_ref<Result<Response>(const Config&)> action) {
  set_timeout(default_timeout_seconds);
  Result<Response> response;
  try {
    response = Config::load().and_then([&](const Config& config) {
      if (const auto seconds = config.get<double>("hook.timeout_seconds"); seconds > 0)
        set_timeout(*seconds);
      return action(config);
    });
  } catch (const std::exception& error) {
    response = make_error("{}", error.what());
  }
  set_timeout(0);
  if (!response) print_message("the hook did nothing: " + response.error().message);
  return std::move(response).value_or(Response());
}

HookResponse run_review(std::function_ref<Result<HookResponse>(const Config&)> action) {
  return run_fail_open<HookResponse>(2, action);
}

// `script` is null for a hook that does not filter the script.
int run_submit_hook(Scheduler scheduler, std::span<const std::string> arguments,
                    const std::string* script) {
  std::string filtered_script = script != nullptr ? *script : "";
  const HookResponse response = run_review([&](const Config& config) {
    return get_backend(scheduler).hooks.run_submit_hook(
        {arguments, filtered_script, config, review_submission});
  });
  for (const std::string& message : response.messages)
    get_stderr().print(wrap_text(message, "jobfit: "));
  if (script != nullptr) get_stdout().print(response.changes.empty() ? *script : filtered_script);
  return response.rejects_job ? response.rejection_status : kExitSuccess;
}

Result<int> run_filter_hook(Scheduler scheduler, const HookOptions& options) {
  const auto script = read_all(STDIN_FILENO, "the script", kGiB);
  if (!script) return propagate_error(script);
  g_original_script = *script;
  return run_submit_hook(scheduler, options.arguments.values, &*script);
}

// The last line tells the caller that the response is complete.
int run_options_hook(const HookOptions& options) {
  const HookResponse response = run_review([&](const Config& config) {
    return review_options(*parse_enum_name<Scheduler>(options.scheduler), options.arguments.values,
                          options.user, config);
  });
  const Stream& out = get_stdout();
  for (const std::string& message : response.messages)
    out.print_line("say " + sanitize_text(message));
  for (const OptionChange& change : response.changes)
    out.print_line(sanitize_text(fmt("set {} {}", change.key, change.value)));
  if (!response.changes.empty() && !response.mark_assignment.empty())
    out.print_line("mark " + response.mark_assignment);
  out.print_line(response.rejects_job ? "refuse" : "accept");
  return kExitSuccess;
}

int run_submitted_hook(const HookOptions& options) {
  const auto mark = read_sizing_mark(get_environment_variable, std::nullopt).value_or(SizingMark());
  run_fail_open<bool>(2, [&](const Config& config) {
    return locate_store(std::nullopt, config)
        .and_then([&](const Path& store) {
          return record_submission(
              {.id = options.operand,
               .memory = {.original_request = mark.original_request, .limit = mark.kept_limit}},
              Spool(store, geteuid()));
        })
        .transform([] { return true; });
  });
  return kExitSuccess;
}

std::string format_job_end_summary(const JobEndSummary& summary) {
  const JobAttempt& job = summary.job;
  const Stream& stream = get_stdout();
  std::string text = '\n' + wrap_text(summary.explanation.headline, "jobfit: ");
  if (job.measured_peak)
    text += format_metric_line("Measured peak", to_string(*job.measured_peak), "");
  if (job.reported_peak)
    text += format_metric_line("Reported peak", to_string(*job.reported_peak), "");
  if (job.memory.request) {
    text += format_metric_line(
        "Request", to_string(*job.memory.request),
        job.memory.original_request.value_or(*job.memory.request) != job.memory.request
            ? fmt("in place of your {}", *job.memory.original_request)
            : "");
  }
  text += format_findings(stream, summary.explanation.findings);
  if (summary.explanation.is_address_space_kill && !summary.explanation.recommendation) {
    for (const std::string& step : summary.explanation.next_steps) text += wrap_text(step);
  }
  return text + format_recommendation(stream, summary.explanation.recommendation,
                                      summary.explanation.changes);
}

int run_end_hook(Scheduler scheduler, std::span<const std::string> arguments = {}) {
  run_fail_open<bool>(15, [&](const Config& config) -> Result<bool> {
    auto ended = read_ended_job(scheduler, arguments, config);
    if (!ended || !*ended) return ended.transform([](const auto&) { return false; });
    const std::string text =
        format_job_end_summary(finalize_job(std::move((*ended)->record), config));
    const auto& output = (*ended)->output_path;
    if (!output) get_stdout().print(text);
    return (output && !output->empty() ? append_to_output(*output, text) : Result<>())
        .transform([] { return true; });
  });
  return kExitSuccess;
}

Result<int> run_table_hook(const HookOptions& options, const Config& config) {
  return locate_store(options.store, config)
      .and_then([&](const Path& store) {
        return write_hook_table(Scheduler::slurm, store, options.operand, config)
            .and_then([&](int user_count) {
              return register_hook_table(Scheduler::slurm, store, options.operand).transform([&] {
                return user_count;
              });
            });
      })
      .transform([](int user_count) {
        get_stdout().print_line(fmt("Wrote tables for {}.", format_count(user_count, "user")));
        return kExitSuccess;
      });
}

}  // namespace

Command make_hook_command() {
  const auto options = std::make_shared<HookOptions>();
  const Option arguments_option{.names = "ARGUMENT...", .target = &options->arguments};
  return {
      .name = "hook",
      .summary = "The commands that a scheduler runs when a job is submitted or ends",
      .examples = "  The files in share/jobfit/hooks call these; docs/hooks.md says where they go.",
      .subcommands = {
          {.name = "lsf",
           .summary = "LSF's esub",
           .action = [] { return run_submit_hook(Scheduler::lsf, {}, nullptr); }},
          {.name = "torque",
           .summary = "Torque's submit filter",
           .options = {arguments_option},
           .action = [options] { return run_filter_hook(Scheduler::torque, *options); }},
          {.name = "options",
           .summary = "Review a job's options, for Slurm's cli_filter and PBS Pro's queuejob hook",
           .options = {{"--scheduler", "NAME", "Whose options they are", &options->scheduler,
                        list_enum_names<Scheduler>(), true},
                       {"--user", "USER", "Whose job it is, if not the caller's", &options->user},
                       arguments_option},
           .action = [options] { return run_options_hook(*options); }},
          {.name = "submitted",
           .summary = "Note the request that a job had before the hook changed it",
           .options = {{"JOB", "ID", "The job", &options->operand, {}, true}},
           .action = [options] { return run_submitted_hook(*options); }},
          {.name = "table",
           .summary = "Write the tables that Slurm's job_submit.lua reads",
           .options = {{"DIR", "DIR", "Where they go", &options->operand, {}, true},
                       {"--store", "DIR", "Where records are kept", &options->store}},
           .action =
               [options] {
                 return Config::load().and_then(std::bind_front(run_table_hook, *options));
               }},
          {.name = "lsf-end",
           .summary = "LSF's POST_EXEC",
           .action = [] { return run_end_hook(Scheduler::lsf); }},
          {.name = "pbs-end",
           .summary = "The epilogue of Torque and PBS Pro",
           .options = {arguments_option},
           .action =
               [options] { return run_end_hook(Scheduler::torque, options->arguments.values); }},
          {.name = "slurm-end",
           .summary = "Slurm's TaskEpilog",
           .action = [] { return run_end_hook(Scheduler::slurm); }},
      }};
}

}  // namespace jobfit
