#pragma once

#include "schedulers/diagnostics.hpp"

namespace jobfit {

// The scheduler-specific parameters of the lint rules. Lists are separated by spaces, and functions
// may be null.
struct LintTraits {
  // Lists of options. In the first four, the most specific option comes first.
  std::string_view core_options, node_options, task_options, exclusive_options;
  std::string_view array_options, queue_options;
  std::string_view resource_options;  // Set a size or a time, so a repeat is probably a mistake.
  std::string_view repeatable_options;
  std::string_view expanded_options;  // The scheduler, or a shell, expands variables in them.
  std::string_view path_options;      // The scheduler does not expand a ~ in them.
  // Empty if the scheduler adds an array index to output paths itself.
  std::string_view output_options, appending_options, open_mode_option;
  std::string_view chunk_option;        // Its value lists chunks, and each has its own resources.
  std::string_view cluster_option;      // Submits the job to another cluster.
  std::string_view time_option;         // Empty if its format cannot be mistaken.
  std::string_view exclusive_argument;  // As a user would write it.
  std::string_view launcher = "mpirun";
  // The prefixes of other schedulers' directives that the submit command partly translates.
  std::string_view translated_prefixes;

  // The job's variables.
  std::string_view index_variable, directory_variable, cores_variable, threads_variable;
  // If `cores_variable` is set only with an option: that option, and a variable that is always set.
  std::string_view cores_variable_option, host_cores_variable;
  // The letters that, after % in an output path, differ between elements. The first is the index.
  std::string_view element_placeholders;

  bool is_strict_about_scripts = false;  // A script needs a #! line and Unix line ends.
  bool has_long_options = false;
  bool allows_extra_arguments = false;
  bool has_unitless_seconds = false;  // A time without a colon is in seconds.
  bool has_decimal_units = false;     // A lower-case unit is a power of 1000.
  bool has_distinct_nodes = false;    // Each requested node is a different host.
  bool has_step_memory = false;       // The launcher takes a memory size for each step.
  bool has_per_core_memory_option = false;
  bool has_per_slot_limits = false;  // Some sites count a request once, and a limit for each core.

  // The scheduler's own rules. `check_values` runs before parse errors are reported.
  void (*check_values)(DiagnosticCollector& collector);
  void (*check_options)(DiagnosticCollector& collector);
  void (*check_memory)(DiagnosticCollector& collector);
  // Runs only if every value could be parsed.
  void (*check_layout)(DiagnosticCollector& collector);
  // Whether the variable `name` is expanded in an option that is not in `expanded_options`.
  bool (*expands_variable)(std::string_view key, std::string_view name);
  // Whether the job requests memory in a way that the parser does not read.
  bool (*has_unparsed_memory)(const DiagnosticCollector& collector);
  // Whether many sites give the job all cores of its nodes.
  bool (*may_get_whole_nodes)(const Submission& submission, bool uses_launcher);
  // Whether some sites spread the cores over hosts although ResourceRequest::may_spread is false.
  bool (*may_spread_cores)(const Submission& submission);
  // The change that keeps the job on one host, if there is one.
  std::optional<OptionChange> (*get_single_host_change)(const Submission& submission);
  // The maximum memory that the job may use on one host, given the per-host size `term`.
  std::optional<Bytes> (*get_max_host_memory)(const Submission& submission, const MemoryTerm& term,
                                              const Config& config);
};

}  // namespace jobfit
