#include "schedulers/resource_syntax.hpp"

#include "base/format.hpp"

namespace jobfit::slurm {
namespace {

std::vector<OptionChange> make_core_changes(const Submission& submission, int cores,
                                            bool keeps_tasks) {
  // sbatch rejects --cpus-per-task beside either option.
  if (submission.find_option("--cpus-per-gpu") != nullptr ||
      submission.find_option("--tres-per-task") != nullptr)
    return {};
  std::vector<OptionChange> changes;
  const int task_count = keeps_tasks ? submission.resources.tasks : 1;
  if (task_count != submission.resources.tasks) {
    for (const char* key : {"--ntasks", "--ntasks-per-node"}) {
      if (submission.find_option(key) != nullptr)
        changes.push_back(make_option_change(submission, key, "1"));
    }
    // A script may take its thread count from the number of tasks.
    if (cores > 1 && submission.find_option("--cpus-per-task") == nullptr) {
      for (OptionChange& change : changes) change.value = std::to_string(cores);
      return changes;
    }
  }
  const std::string per_task = std::to_string(divide_rounding_up(cores, task_count));
  const std::string_view current = submission.get_value("--cpus-per-task");
  if (per_task != (current.empty() ? "1" : current))
    changes.push_back(make_option_change(submission, "--cpus-per-task", per_task));
  return changes;
}

// A record does not show whether the job's cores were requested as tasks.
std::optional<std::string> format_core_options(const JobAttempt& /*job*/, int cores,
                                               MemoryRequest& /*memory_request*/) {
  return fmt("--ntasks=1 --cpus-per-task={}", cores);
}

}  // namespace

constinit const ResourceSyntax kResourceSyntax{.time_options = "--time",
                                               .conflicting_time_options = "--time-min",
                                               .total_memory_forms = "--mem",
                                               .format_time = format_duration,
                                               .make_core_changes = make_core_changes,
                                               .format_core_options = format_core_options};

}  // namespace jobfit::slurm
