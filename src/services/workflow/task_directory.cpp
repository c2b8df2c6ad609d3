#include "services/workflow/task_directory.hpp"

#include <csignal>

#include "analysis/script/shell.hpp"
#include "base/regular_file.hpp"
#include "base/string_scanning.hpp"
#include "model/job_id.hpp"
#include "model/merge.hpp"
#include "schedulers/backend.hpp"
#include "schedulers/resubmit.hpp"
#include "schedulers/submit_command.hpp"

namespace jobfit {
namespace {

std::string read_task_file(const Path& path) {
  return read_regular_file(path, kMaxScriptSize * 4).value_or("");
}

std::optional<Timestamp> get_modification_time(const Path& path) {
  std::error_code error;
  const auto time = last_write_time(path, error);
  if (error) return std::nullopt;
  return floor<std::chrono::seconds>(std::chrono::file_clock::to_sys(time));
}

JobAttempt parse_request(SubmitInput input, const ParseSettings& settings) {
  return make_job_attempt(
      parse_submission(std::move(input), get_environment_variable, settings.config));
}

// The scheduler's own record of a failed job is queried only if the task has no times.
void set_times_from_files(JobAttempt& job, const Path& start_file, const Path& end_file) {
  if (job.start || (job.scheduler && is_job_id(job.id) && job.state != State::completed)) return;
  const auto start = get_modification_time(start_file);
  const auto end = get_modification_time(end_file);
  if (!start || end < start) return;
  job.start = start;
  job.end = end;
  job.times_estimated = true;
  job.elapsed = coalesce_values(job.elapsed, std::optional<Seconds>(*end - *start));
}

// `trace` has sizes in KiB, times in milliseconds, and %cpu in tenths of a percent.
void parse_nextflow_trace(std::string_view trace, JobAttempt& job) {
  const auto get_number = [&](std::string_view key) {
    return parse_number<unsigned long>(find_list_value(trace, key, '\n'));
  };
  if (const auto milliseconds = get_number("realtime")) {
    job.elapsed = Seconds(static_cast<double>(*milliseconds) / 1000);
    if (const auto permille = get_number("%cpu"))
      job.cpu_time = *job.elapsed * (static_cast<double>(*permille) / 1000);
  }
  if (const auto kibibytes = get_number("peak_rss"); kibibytes > 0U && !job.reported_peak) {
    job.reported_peak = kKiB * *kibibytes;
    job.reported_kind = PeakKind::rss_sum;
  }
}

JobRecord read_nextflow_task(const Path& directory, const std::string& wrapper,
                             const ParseSettings& settings) {
  JobRecord task{.origin = {.file = directory}};
  JobAttempt& job = task.job;
  if (const auto scheduler =
          detect_script_scheduler(wrapper, detect_local_scheduler(settings.config));
      scheduler && wrapper.contains("NXF_CHDIR=")) {
    job = parse_request({.scheduler = *scheduler, .script = wrapper}, settings);
  } else if (const auto limit =
                 parse_bytes(get_first_word(get_text_after(wrapper, " --memory ")))) {
    job.memory = {.request = *limit, .limit = *limit};  // Of its container.
  }
  std::string_view name = coalesce_values(get_text_between(wrapper, "\n### name: '", "'"),
                                          get_text_between(wrapper, "\n# NEXTFLOW TASK: ", "\n"));
  job.name = get_first_word(name);
  task.evidence.workflow_manager = WorkflowManager::nextflow;
  merge_scheduler_messages(task, directory / ".command.log", settings);
  parse_nextflow_trace(read_task_file(directory / ".command.trace"), job);

  const auto exit_code = parse_number<int>(trim(read_task_file(directory / ".exitcode")));
  // The wrapper asks for this signal shortly before the time limit.
  if (!job.state && exit_code == 128 + SIGUSR2 && wrapper.contains("--signal B:USR2"))
    job.state = State::timeout;
  set_task_exit_code(task, exit_code);
  set_times_from_files(job, directory / ".command.begin", directory / ".exitcode");
  if (job.id.empty()) {  // As in Nextflow's trace.
    std::error_code ignored;
    const Path full_path = canonical(directory, ignored);
    job.id =
        fmt("{}/{:.6}", full_path.parent_path().filename().native(), full_path.filename().native());
  }
  task.evidence.output_path = directory / ".command.out";
  task.evidence.error_path = directory / ".command.err";
  return task;
}

// `script` has the command that Cromwell's backend configuration gives.
JobAttempt parse_cromwell_submission(std::string_view script, const ParseSettings& settings) {
  for (const ShellCommand& command : parse_shell(script).commands) {
    const std::vector arguments(std::from_range, command.words | std::views::drop(1) |
                                                     std::views::transform(&ShellWord::text));
    // Several schedulers have a qsub, so the one that reads the most options wins.
    std::optional<Submission> best;
    const auto get_score = [&](const Submission& submission) {
      return std::tuple(-std::ssize(submission.errors), !submission.memory.empty(),
                        submission.scheduler == detect_local_scheduler(settings.config));
    };
    for (const SchedulerBackend* backend : get_backends()) {
      if (get_submit_program(backend->scheduler) != command.get_program()) continue;
      Submission submission = parse_submission(make_hook_input(backend->scheduler, arguments),
                                               get_environment_variable, settings.config);
      if (!best || get_score(submission) > get_score(*best)) best = std::move(submission);
    }
    if (best) return make_job_attempt(*best);
  }
  return {};
}

// The innermost call-NAME in `text`, which contains a path.
std::string_view find_call_name(std::string_view text) {
  const size_t offset = text.rfind("/call-");
  if (offset == std::string_view::npos) return {};
  return get_leading_identifier(text.substr(offset + std::string_view("/call-").size()));
}

JobRecord read_cromwell_call(const Path& directory, const std::string& submit_script,
                             const ParseSettings& settings) {
  JobRecord task{.job = parse_cromwell_submission(submit_script, settings),
                 .origin = {.file = directory}};
  JobAttempt& job = task.job;
  job.name =
      coalesce_values(find_call_name(submit_script), find_call_name(absolute(directory).native()));
  if (job.scheduler) job.id = parse_submitted_id(read_task_file(directory / "stdout.submit"));
  task.evidence.workflow_manager = WorkflowManager::cromwell;
  for (const char* name : {"stdout", "stderr"})
    merge_scheduler_messages(task, directory / name, settings);
  set_task_exit_code(task, parse_number<int>(trim(read_task_file(directory / "rc"))));
  if (!job.scheduler) set_times_from_files(job, directory / "script.submit", directory / "rc");
  task.evidence.output_path = directory / "stdout";
  task.evidence.error_path = directory / "stderr";
  return task;
}

}  // namespace

std::optional<JobRecord> read_task_directory(const Path& directory, const ParseSettings& settings) {
  if (const std::string wrapper = read_task_file(directory / ".command.run"); !wrapper.empty())
    return read_nextflow_task(directory, wrapper, settings);
  if (const std::string script = read_task_file(directory / "script.submit"); !script.empty())
    return read_cromwell_call(directory, script, settings);
  return std::nullopt;
}

void merge_scheduler_messages(JobRecord& task, const Path& file, const ParseSettings& settings) {
  if (std::error_code ignored; !is_regular_file(file, ignored)) return;
  const auto merge_record = [&](JobRecord&& record) {
    if (record.job.scheduler && (task.job.id.empty() || record.job.id.empty() ||
                                 matches_job_id(task.job.id, record.job.id))) {
      merge_missing_fields(task, std::move(record));
    }
  };
  std::ignore = parse_path(file, settings, {.on_job = merge_record});
}

void set_task_exit_code(JobRecord& task, std::optional<int> exit_code) {
  if (!exit_code) return;
  task.job.exit_code = exit_code;
  if (task.job.state <= State::completed)
    task.job.state = exit_code == 0 ? State::completed : State::failed;
}

}  // namespace jobfit
