#include "services/workflow/workflow_input.hpp"

#include <fcntl.h>

#include "base/string_scanning.hpp"
#include "model/workflow_steps.hpp"
#include "services/workflow/task_directory.hpp"
#include "services/workflow/workflow_logs.hpp"

namespace jobfit {
namespace {

constexpr size_t kLogHeadSize = 65536;
constexpr int kMaxDirectoryDepth = 16;

bool is_hexadecimal(std::string_view name) {
  return name.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

// Task directories contain a pipeline's data, so only these names are searched. Below a Cromwell
// call, a subworkflow's directory can have any name.
bool may_contain_tasks(const Path& directory) {
  const std::string name = directory.filename();
  const auto is_cromwell_name = [](std::string_view text) {
    return text.starts_with("call-") || text.starts_with("shard-") ||
           text.starts_with("attempt-") || text == "cromwell-executions";
  };
  return is_hexadecimal(name) || ends_with_uuid(name) || name == "execution" ||
         is_cromwell_name(name) ||
         (name != "inputs" && is_cromwell_name(directory.parent_path().filename().native()));
}

void find_tasks(const Path& directory, int depth, const ParseSettings& settings,
                std::vector<JobRecord>& tasks) {
  if (auto task = read_task_directory(directory, settings)) {
    tasks.push_back(std::move(*task));
    return;
  }
  std::vector<Path> children;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(directory, error);
       !error && depth < kMaxDirectoryDepth && entry != std::default_sentinel;
       entry.increment(error)) {
    if (std::error_code ignored;
        entry->is_directory(ignored) && !entry->is_symlink(ignored) && may_contain_tasks(*entry))
      children.push_back(*entry);
  }
  std::ranges::sort(children);
  for (const Path& child : children) find_tasks(child, depth + 1, settings, tasks);
}

// The log of the latest run in `directory`; empty if there is none.
Path find_run_log(const Path& directory) {
  std::error_code error;
  if (Path log = directory / ".nextflow.log"; exists(log, error)) return log;
  Path latest;  // The names start with the time.
  for (std::filesystem::directory_iterator entry(directory / ".snakemake/log", error);
       !error && entry != std::default_sentinel; entry.increment(error)) {
    if (entry->path().native().ends_with(".snakemake.log"))
      latest = std::max(latest, entry->path());
  }
  return latest;
}

std::vector<JobRecord> read_log(const Path& path, const ParseSettings& settings,
                                const RecordSink& sink) {
  if (std::error_code ignored; !is_regular_file(path, ignored)) return {};
  const auto file = open_file(path, O_RDONLY);
  if (!file) return {};
  InputBuffer input(make_fd_source(file->get()));
  const std::string_view head = input.peek(kLogHeadSize).substr(0, kLogHeadSize);
  std::vector<JobRecord> tasks;
  if (head.contains("N E X T F L O W") || head.contains("Error executing process >")) {
    tasks = parse_nextflow_log(input, path, settings);
  } else if (head.contains("Building DAG of jobs") || head.contains("Error in rule ")) {
    tasks = parse_snakemake_log(input, path, settings);
  }
  if (const auto& error = input.error(); error && !tasks.empty() && sink.on_error)
    sink.on_error(fmt("{}: {}", path.native(), error->message));
  return tasks;
}

}  // namespace

bool may_be_workflow_log(std::string_view path) { return get_base_name(path).contains(".log"); }

bool read_workflow_path(const Path& path, const ParseSettings& settings, const RecordSink& sink) {
  std::vector<JobRecord> tasks;
  if (std::error_code ignored; !is_directory(path, ignored)) {
    tasks = read_log(path, settings, sink);
  } else {
    if (const Path log = find_run_log(path); !log.empty()) tasks = read_log(log, settings, sink);
    if (tasks.empty()) find_tasks(path, 0, settings, tasks);
  }
  for (JobRecord& task : tasks) {
    task.origin.format = kWorkflowFormat;
    sink.on_job(std::move(task));
  }
  return !tasks.empty();
}

}  // namespace jobfit
