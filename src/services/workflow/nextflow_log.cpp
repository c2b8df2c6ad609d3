#include <map>

#include "base/string_scanning.hpp"
#include "model/merge.hpp"
#include "services/workflow/task_directory.hpp"
#include "services/workflow/workflow_logs.hpp"

namespace jobfit {
namespace {

// Nextflow quotes at most 50 lines of each of a task's files.
constexpr size_t kMaxReportSize = 1 << 20;

struct LoggedTask {
  JobRecord record;
  std::string directory;
  std::optional<int> exit_code;
  std::string report;  // The text after "Error executing process".
};

class NextflowLogParser {
 public:
  explicit NextflowLogParser(const Path& path) : path_(path) {}

  std::vector<LoggedTask> parse(InputBuffer& input) && {
    while (const auto line = input.read_line()) {
      line_number_ = input.line_number();
      if (line->contains("] submitted process ")) {
        set_job_id(get_task(get_text_between(*line, "submitted process ", " > "),
                            get_text_after(*line, "workDir: ")),
                   *line);
      } else if (line->contains("Task completed > TaskHandler[")) {
        parse_completion(*line);
      } else if (line->contains("Error executing process > '")) {
        parse_report(std::string(get_text_between(*line, "process > '", "'")), input);
      }
    }
    return std::move(tasks_);
  }

 private:
  // Each attempt has its own directory.
  LoggedTask& get_task(std::string_view name, std::string_view directory) {
    const auto [entry, is_new] = index_by_directory_.emplace(trim(directory), tasks_.size());
    if (is_new) {
      tasks_.push_back({{.job = {.name = std::string(get_first_word(name))},
                         .evidence = {.workflow_manager = WorkflowManager::nextflow},
                         .origin = {path_, line_number_}},
                        entry->first});
    }
    return tasks_[entry->second];
  }

  static void set_job_id(LoggedTask& task, std::string_view line) {
    if (const auto id = get_text_between(line, "jobId: ", ";"); starts_with_digit(id))
      task.record.job.id = id;
  }

  void parse_completion(std::string_view line) {
    LoggedTask& task =
        get_task(get_text_between(line, "; name: ", ";"),
                 get_text_before(get_text_between(line, "workDir: ", " started: "), "]"));
    set_job_id(task, line);
    task.exit_code = parse_number<int>(get_text_between(line, "; exit: ", ";"));
    if (line.contains("exceeded running time limit")) {
      task.record.job.state = State::timeout;
    } else if (!task.exit_code) {
      task.record.job.state = State::failed;
    }
  }

  // The report has unindented headings and indented values, and ends with the task's directory.
  void parse_report(const std::string& name, InputBuffer& input) {
    std::string report;
    std::string heading;
    std::string directory;
    std::optional<int> exit_code;
    while (const auto line = directory.empty() ? input.peek_line() : std::nullopt) {
      const std::string_view text = trim(*line);
      if (line->contains("Error executing process >") || line->contains("TaskHandler[")) break;
      if (!text.empty() && !is_space(line->front())) {
        heading = text;
      } else if (heading == "Work dir:") {
        directory = text;
      } else if (heading == "Command exit status:" && !text.empty()) {
        exit_code = parse_number<int>(text);
      } else if (heading != "Command executed:" && report.size() < kMaxReportSize) {
        report += fmt("{}\n", text);
      }
      input.read_line();
    }
    LoggedTask& task = get_task(name, directory);
    task.exit_code = coalesce_values(task.exit_code, exit_code);
    if (!task.record.job.state) task.record.job.state = State::failed;
    task.record.evidence.error_path = path_;
    task.report = std::move(report);
  }

  Path path_;
  std::int64_t line_number_ = 0;
  std::vector<LoggedTask> tasks_;
  std::map<std::string, size_t> index_by_directory_;
};

JobRecord complete_task(LoggedTask&& task, const ParseSettings& settings) {
  JobRecord& record = task.record;
  set_task_exit_code(record, task.exit_code);
  if (auto stored =
          task.directory.empty() ? std::nullopt : read_task_directory(task.directory, settings)) {
    record.evidence.output_path = stored->evidence.output_path;
    record.evidence.error_path = stored->evidence.error_path;
    merge_missing_fields(record, std::move(*stored));
  } else if (!task.report.empty()) {
    const auto merge_message = [&](JobRecord&& message) {
      if (message.job.scheduler) merge_missing_fields(record, std::move(message));
    };
    std::ignore = parse_source(make_text_source(task.report), record.origin.file, settings,
                               {.on_job = merge_message});
  }
  return std::move(record);
}

}  // namespace

std::vector<JobRecord> parse_nextflow_log(InputBuffer& input, const Path& path,
                                          const ParseSettings& settings) {
  std::vector<JobRecord> records;
  for (LoggedTask& task : NextflowLogParser(path).parse(input))
    records.push_back(complete_task(std::move(task), settings));
  return records;
}

}  // namespace jobfit
