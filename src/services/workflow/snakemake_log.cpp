#include <csignal>
#include <map>

#include "base/string_scanning.hpp"
#include "model/merge.hpp"
#include "model/workflow_steps.hpp"
#include "schedulers/resubmit.hpp"
#include "services/workflow/task_directory.hpp"
#include "services/workflow/workflow_logs.hpp"

namespace jobfit {
namespace {

struct LoggedJob {
  JobRecord record;
  std::optional<unsigned> memory_mb;
  std::string benchmark_path;
  std::vector<std::string> log_paths;  // The rule's own, and then the executor's.
};

// The rule in a line such as "localrule align:"; empty for other lines.
std::string_view parse_rule_heading(std::string_view line) {
  consume_prefix(line, "local");
  const bool is_heading = consume_prefix(line, "rule ") || consume_prefix(line, "checkpoint ");
  return is_heading && consume_suffix(line, ":") && line == get_leading_identifier(line) ? line
                                                                                         : "";
}

class SnakemakeLogParser {
 public:
  explicit SnakemakeLogParser(const Path& path) : path_(path) {}

  std::vector<LoggedJob> parse(InputBuffer& input) && {
    while (const auto line = input.read_line()) {
      line_number_ = input.line_number();
      const std::string_view text = trim(*line);
      if (const std::string_view rule = parse_rule_heading(text); !rule.empty()) {
        start_block(Block::job, rule);
      } else if (text.starts_with("Error in rule ")) {
        start_block(Block::error, get_leading_identifier(get_text_after(text, "rule ")));
      } else if (block_ != Block::none && !line->empty() && is_space(line->front())) {
        parse_field(text);
      } else {
        end_block();
        parse_event(text);
      }
    }
    end_block();
    return std::move(jobs_);
  }

 private:
  enum class Block { none, job, error };

  void start_block(Block block, std::string_view rule) {
    end_block();
    block_ = block;
    current_number_.clear();
    current_ = {{.job = {.name = std::string(rule)},
                 .evidence = {.workflow_manager = WorkflowManager::snakemake},
                 .origin = {path_, line_number_}}};
    if (block == Block::job) current_.record.job.cores.request = 1;
  }

  void parse_field(std::string_view value) {
    JobAttempt& job = current_.record.job;
    const std::string_view key = consume_until(value, ':');
    value = trim(value);
    if (key == "jobid") {
      current_number_ = value;
    } else if (key == "threads") {
      job.cores.request = parse_number<int>(value);
    } else if (key == "benchmark") {
      current_.benchmark_path = value;
    } else if (key == "resources") {
      current_.memory_mb = parse_number<unsigned>(find_list_value(value, "mem_mb"));
      if (const auto per_cpu = parse_number<unsigned>(find_list_value(value, "mem_mb_per_cpu")))
        current_.memory_mb = *per_cpu * job.cores.request.value_or(1);
      if (const auto minutes = parse_number<unsigned>(find_list_value(value, "runtime")))
        job.wall_time.limit = Seconds(60.0 * *minutes);
    } else if (key == "log" && block_ == Block::error) {
      for (const std::string_view path : split(get_text_before(value, " (check log"), ','))
        current_.log_paths.emplace_back(trim(path));
    } else if (key == "external_jobid" || key == "cluster_jobid") {
      job.id = starts_with_digit(value) ? std::string(value) : parse_submitted_id(value);
    } else if (key == "message") {
      const std::string_view status = get_text_between(value, "status is: '", "'");
      job.state = parse_enum_name<State>(get_first_word(status));
      job.scheduler = parse_enum_name<Scheduler>(to_lower(get_text_before(value, "-job '")));
      current_.record.evidence.reason = status;
    }
  }

  // An error completes the latest attempt of its job, and a restart has a new job block.
  void end_block() {
    const Block block = std::exchange(block_, Block::none);
    if (block == Block::none || current_number_.empty()) return;
    JobAttempt& job = current_.record.job;
    if (block == Block::error) {
      job.state = std::max(job.state.value_or(State::failed), State::failed);
      job.exit_code = std::exchange(exit_code_, std::nullopt);
      if (LoggedJob* started = find_job(current_number_)) {
        started->record.origin = current_.record.origin;
        merge_missing_fields(started->record, std::move(current_.record));
        started->log_paths.insert_range(started->log_paths.begin(), current_.log_paths);
        last_failed_index_ = index_by_number_[current_number_];
        return;
      }
      last_failed_index_ = jobs_.size();
    }
    index_by_number_[current_number_] = jobs_.size();
    jobs_.push_back(std::move(current_));
  }

  void parse_event(std::string_view line) {
    const std::string_view number =
        get_leading_digits(line.substr(std::min(line.find_first_of("0123456789"), line.size())));
    LoggedJob* logged = find_job(number);
    if (line.starts_with("Command '") || line.contains("CalledProcessError: ")) {
      parse_command_error(line);
    } else if (line.starts_with("Trying to restart") || line.starts_with("Select jobs")) {
      last_failed_index_.reset();
    } else if (logged == nullptr) {
      return;
    } else if (line.starts_with("Finished job")) {
      set_task_exit_code(logged->record, 0);
    } else if (line.contains(" has been submitted with ")) {
      JobAttempt& job = logged->record.job;
      job.scheduler = parse_enum_name<Scheduler>(to_lower(get_text_between(line, " with ", " ")));
      job.id = get_first_word(get_text_after(line, " jobid "));
      if (const auto log = get_text_between(line, "(log: ", ")."); !log.empty())
        logged->log_paths.emplace_back(log);
    } else if (line.starts_with("Submitted job ")) {
      const std::string_view reply = get_text_between(line, "jobid '", "'");
      logged->record.job.id =
          starts_with_digit(reply) ? std::string(reply) : parse_submitted_id(reply);
    }
  }

  // Depending on the version, the exception precedes or follows the block of its error.
  void parse_command_error(std::string_view line) {
    exit_code_ = line.contains("died with <Signals.SIGKILL")
                     ? 128 + SIGKILL
                     : parse_number<int>(get_leading_digits(get_text_after(line, "exit status ")));
    if (!last_failed_index_) return;
    auto& exit_code = jobs_[*last_failed_index_].record.job.exit_code;
    if (!exit_code) exit_code = std::exchange(exit_code_, std::nullopt);
  }

  LoggedJob* find_job(std::string_view number) {
    const auto entry = index_by_number_.find(number);
    return entry == index_by_number_.end() ? nullptr : &jobs_[entry->second];
  }

  Path path_;
  std::int64_t line_number_ = 0;
  Block block_ = Block::none;
  LoggedJob current_;
  std::string current_number_;    // Snakemake's own number for the job.
  std::optional<int> exit_code_;  // For the next error.
  std::optional<size_t> last_failed_index_;
  std::vector<LoggedJob> jobs_;
  std::map<std::string, size_t, std::less<>> index_by_number_;
};

// Paths in the log are relative to the workflow's directory.
Path get_workflow_directory(const Path& log) {
  return log.native().ends_with(".snakemake.log") ? log.parent_path() / "../.." : log.parent_path();
}

JobRecord complete_job(LoggedJob&& logged, const Path& directory, const ParseSettings& settings) {
  JobRecord& record = logged.record;
  const bool is_completed = record.job.state == State::completed;
  for (const std::string& log : is_completed ? std::vector<std::string>() : logged.log_paths) {
    const Path path = (directory / log).lexically_normal();
    if (std::error_code ignored; !is_regular_file(path, ignored)) continue;
    merge_scheduler_messages(record, path, settings);
    (record.evidence.error_path.empty() ? record.evidence.error_path
                                        : record.evidence.output_path) = path;
  }
  if (is_completed && !logged.benchmark_path.empty()) {
    const auto merge_benchmark = [&](JobRecord&& row) {
      merge_missing_fields(record, std::move(row));
    };
    std::ignore =
        parse_path(directory / logged.benchmark_path, settings, {.on_job = merge_benchmark});
  }
  // An executor passes the number to its scheduler, which reads it as MiB.
  if (logged.memory_mb)
    record.job.memory.request =
        (record.job.id.empty() ? kSnakemakeMegabyte : kMiB) * *logged.memory_mb;
  return std::move(record);
}

}  // namespace

std::vector<JobRecord> parse_snakemake_log(InputBuffer& input, const Path& path,
                                           const ParseSettings& settings) {
  std::vector<LoggedJob> jobs = SnakemakeLogParser(path).parse(input);
  const auto is_unresolved = [](const LoggedJob& logged) {
    return logged.record.job.state != State::completed && logged.record.job.id.empty();
  };
  // This file may be the job's own output, or have its errors.
  if (std::ranges::count_if(jobs, is_unresolved) == 1)
    std::ranges::find_if(jobs, is_unresolved)->log_paths.push_back(absolute(path));
  std::vector<JobRecord> records;
  records.reserve(jobs.size());
  for (LoggedJob& logged : jobs)
    records.push_back(complete_job(std::move(logged), get_workflow_directory(path), settings));
  return records;
}

}  // namespace jobfit
