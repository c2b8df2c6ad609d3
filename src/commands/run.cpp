#include <memory>

#include "analysis/script/launchers.hpp"
#include "commands/core_commands.hpp"
#include "render/output_file.hpp"
#include "render/page.hpp"
#include "render/run_output.hpp"
#include "schedulers/backend.hpp"
#include "services/wrapper/supervisor.hpp"
#include "services/wrapper/task_wrapping.hpp"

namespace jobfit {
namespace {

struct RunOptions {
  RunRequest request;
  TrailingArguments command;
  std::optional<std::string> json;
  std::optional<std::string> html;
  bool quiet = false;
};

void output_report(const RunOptions& options, const RunReport& report) {
  const Measurement& measurement = report.measurement;
  const LoadedAttempt attempt = make_run_attempt(report);
  const Explanation explanation = explain_run(attempt, report);
  // Only rank 0 prints the summary, except that a rank killed for memory prints its own.
  const bool should_print = !measurement.rank || measurement.rank->index == 0 ||
                            measurement.get_state() == State::out_of_memory;
  if (should_print && !options.quiet)
    get_stderr().print(format_run_summary(get_stderr(), report, explanation));
  for (const std::string& error : report.warnings) {
    if (should_print) print_message(error);
  }
  const auto save_file = [](const std::string& file, const std::string& text) {
    if (const auto written = write_output(file, text); !written)
      print_message(written.error().message);
  };
  if (options.json) save_file(*options.json, serialize_run(report, explanation));
  if (options.html && (!measurement.rank || measurement.rank->index == 0))
    save_file(*options.html,
              render_job_details_page(std::array{serialize_job_details({attempt, explanation})}));
}

// Extends the measurement to the tasks that the command, or any command of a script, launches.
void measure_tasks(RunOptions& options) {
  RunRequest& request = options.request;
  const auto store = request.store.transform(
      [](const std::string& directory) { return absolute(expand_tilde(directory)).native(); });
  if (request.is_whole_script) {
    if (store) setenv("JOBFIT_STORE", store->c_str(), 1);
    add_launchers_to_path();
    return;
  }
  // Outside a job, srun creates one, and only its tasks can report on it.
  const bool is_in_job = !find_task_index(request.command) ||
                         detect_current_job(get_environment_variable, Config()).has_value();
  std::vector<std::string> task_options;
  if (is_in_job || options.quiet) task_options.emplace_back("--quiet");
  if (store) task_options.append_range(std::array<std::string, 2>{"--store", *store});
  if (request.name) task_options.append_range(std::array<std::string, 2>{"--name", *request.name});
  request.command = wrap_tasks(request.command, task_options);
  options.quiet |= !is_in_job && request.command != options.command.values;
}

[[noreturn]] void run_and_exit(RunOptions& options) {
  RunRequest& request = options.request;
  request.command = options.command.values;
  measure_tasks(options);
  request.aggregate_in_every_rank = options.json.has_value();
  request.needs_prediction = options.json || options.html || !options.quiet;
  const auto is_descriptor = [](const std::optional<std::string>& file) {
    return file && (file->starts_with("/dev/") || file->starts_with("/proc/"));
  };
  request.keep_descriptors = is_descriptor(options.json) || is_descriptor(options.html);
  const RunResult outcome = measure_command(request);
  try {
    if (outcome.report) output_report(options, *outcome.report);
    if (!outcome.report) print_message(outcome.report.error().message);
  } catch (const std::exception& error) {  // Preserve the command's exit status.
    print_message(error.what());
  }
  exit_with_wait_status(outcome.wait_status);
}

}  // namespace

Command make_run_command() {
  const auto options = std::make_shared<RunOptions>();
  RunRequest& request = options->request;
  return {
      .name = "run",
      .summary = "Run a command, and measure the memory that it really needs",
      .examples =
          "  jobfit run -- python3 train.py\n"
          "  jobfit run --limit 8G -- ./simulate big.cfg\n"
          "  jobfit run -- srun ./mpi_program",
      .options = {{"--name", "NAME", "Save the measurement under this job name", &request.name},
                  {"--json", "FILE", "Also write the result to FILE, as JSON", &options->json},
                  {"--html", "FILE", "Also write it to FILE, as a web page", &options->html},
                  {"--limit", "SIZE", "End the command if it needs more than SIZE", &request.limit},
                  {"--size", "N", "Record the size of the problem, for estimate",
                   &request.problem_size},
                  {"--input", "FILE", "Record the size of these files or directories, for suggest",
                   &request.inputs},
                  {"--store", "DIR", "Keep the record in this store", &request.store},
                  {"--script", "",
                   "The command is the whole job: also measure the tasks that it launches",
                   &request.is_whole_script},
                  {"--partial", "", "The command is not the whole job: record a lower bound",
                   &request.is_partial},
                  {"-q,--quiet", "", "Print no summary", &options->quiet},
                  {.names = "COMMAND...", .target = &options->command, .required = true}},
      .action = [options]() -> Result<int> { run_and_exit(*options); }};
}

}  // namespace jobfit
