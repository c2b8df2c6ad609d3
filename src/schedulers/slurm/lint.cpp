#include "base/text.hpp"
#include "schedulers/slurm/backend.hpp"

namespace jobfit::slurm {
namespace {

// sbatch also reads the directives of PBS and LSF.
bool has_translated_memory(const DiagnosticCollector& collector) {
  return !collector.has_option("--ignore-pbs") &&
         std::ranges::any_of(collector.lines, [](const ScriptLine& line) {
           return (line.text.starts_with("#PBS") && line.text.contains("mem=")) ||
                  (line.text.starts_with("#BSUB") && line.text.contains(" -M"));
         });
}

void check_memory(DiagnosticCollector& collector) {
  const MemoryTerm* term = collector.find_request_term();
  if (term == nullptr) return;
  for (const MemoryTerm& other : collector.submission.memory) {
    if (other.option == term->option) continue;
    collector
        .report("conflicting_memory",
                std::max(collector.get_line(other), collector.get_line(*term)),
                fmt("sbatch refuses {} and {} together.", collector.format_term(*term),
                    collector.format_term(other)),
                "Keep one of them.")
        .severity = Severity::error;
  }
  if (term->scope == RequestScope::gpu && collector.resources.gpus == 0 &&
      !collector.has_invalid_line_with("gpu") &&
      collector.submission.find_option("--gpus-per-socket") == nullptr &&
      collector.submission.find_option("--tres-per-task") == nullptr) {
    collector.report(
        "memory_without_gpu", collector.get_line(*term),
        fmt("{} is for each GPU, but the job asks for none.", collector.format_term(*term)),
        "Add --gpus, or use --mem.");
  }
  if (collector.resources.all_host_memory && !collector.resources.exclusive) {
    collector.report("all_host_memory", collector.get_line(*term),
                     fmt("{} asks for all of each node's memory.", collector.format_term(*term)),
                     "Unless the job fills its nodes, ask for what it needs.");
  }
}

void check_layout(DiagnosticCollector& collector) {
  const auto get_count = [&](std::string_view key) {
    return parse_count(collector.submission.get_value(key));
  };
  const auto nodes = get_count("--nodes");
  const auto tasks = get_count("--ntasks");
  const auto per_node = get_count("--ntasks-per-node");
  if (!nodes || !tasks) return;
  const int line = collector.get_line("--ntasks");
  if (*tasks < *nodes) {
    collector.report("more_nodes_than_tasks", line,
                     fmt("With {}, the job gets only {} of its {} nodes.",
                         format_count(*tasks, "task"), *tasks, *nodes),
                     "Ask for at least one task for each node.");
  } else if (per_node && *tasks > multiply_counts(*nodes, *per_node)) {
    collector.report("tasks_exceed_layout", line,
                     fmt("{} tasks do not fit on {} with {} each.", *tasks,
                         format_count(*nodes, "node"), *per_node),
                     "Give only two of --nodes, --ntasks and --ntasks-per-node.");
  }
}

bool may_get_whole_nodes(const Submission& submission, bool uses_launcher) {
  const auto has_option = [&](std::string_view key) {
    return submission.find_option(key) != nullptr;
  };
  const bool has_core_count =
      has_option("--ntasks") || has_option("--ntasks-per-node") || has_option("--cpus-per-task");
  return (has_option("--nodes") || (uses_launcher && has_option("--constraint"))) &&
         !has_core_count;
}

std::optional<OptionChange> get_single_host_change(const Submission& submission) {
  if (submission.find_option("--nodes") != nullptr) return std::nullopt;
  return OptionChange{.key = "--nodes", .value = "1"};
}

}  // namespace

constinit const LintTraits kLintTraits{
    .core_options = "--cpus-per-task --ntasks-per-node --ntasks",
    .node_options = "--nodes --ntasks",
    .task_options = "--ntasks --nodes",
    .exclusive_options = "--exclusive",
    .array_options = "--array",
    .queue_options = "--partition",
    .resource_options =
        "--nodes --ntasks --ntasks-per-node --cpus-per-task --time --mem --mem-per-cpu "
        "--mem-per-gpu",
    .repeatable_options = "--mail-type --gres --export --licenses",
    .expanded_options = "--wrap",
    .path_options = "--output --error --input --chdir",
    .output_options = "--output --error",
    .open_mode_option = "--open-mode",
    .cluster_option = "--clusters",
    .time_option = "--time",
    .exclusive_argument = "--exclusive",
    .launcher = "srun",
    .translated_prefixes = "#BSUB #PBS",
    .index_variable = "SLURM_ARRAY_TASK_ID",
    .directory_variable = "SLURM_SUBMIT_DIR",
    .cores_variable = "SLURM_CPUS_PER_TASK",
    .threads_variable = "SLURM_CPUS_PER_TASK",
    .cores_variable_option = "--cpus-per-task",
    .host_cores_variable = "SLURM_CPUS_ON_NODE",
    .element_placeholders = "ajJb",
    .is_strict_about_scripts = true,
    .has_long_options = true,
    .has_distinct_nodes = true,
    .has_step_memory = true,
    .has_per_core_memory_option = true,
    .check_memory = check_memory,
    .check_layout = check_layout,
    .has_unparsed_memory = has_translated_memory,
    .may_get_whole_nodes = may_get_whole_nodes,
    .get_single_host_change = get_single_host_change,
};

}  // namespace jobfit::slurm
