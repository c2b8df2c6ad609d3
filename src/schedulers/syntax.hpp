#pragma once

// The scheduler-specific part of the directive parser, and its shared helpers.

#include <functional>
#include <span>

#include "schedulers/submission.hpp"

namespace jobfit {

// The memory to request. Both sizes are the job's total, to be divided among its cores or nodes.
struct MemoryRequest {
  Bytes request;
  Bytes limit;  // At least `request`. Equal to it if the scheduler has only one value.
  int cores = 1;
  int nodes = 1;
  // The form of the job's request, if known: "--mem-per-cpu", "vmem", "m_mem_free", a whole select
  // statement, or the scope of LSF's rusage[], such as "task".
  std::string form;
  // The number of cores by which the scheduler multiplies a size per core. Slurm uses the usable
  // allocated CPUs, which can be more or fewer than a record's core counts.
  std::optional<int> memory_core_count;
  bool covers_address_space = false;  // If false, no address space limit may be lowered to `limit`.
  // Only the reservation changes, to `request`. `limit` is the owner's, which the scheduler or, if
  // it has only one value, the node agent enforces. The agent reads it from the job's SizingMark.
  bool is_limit_kept = false;
};

// A new value for one of a submission's options, or a new option.
struct OptionChange {
  std::optional<size_t> option;
  std::string key;
  std::string value;
};

// Converts the options of a submission to its ResourceRequest. An invalid value is recorded as a
// ParseError and treated as absent.
class OptionInterpreter {
 public:
  OptionInterpreter(Submission& target, const Environment& variables, const Config& settings)
      : submission(target), resources(target.resources), environment(variables), config(settings) {}

  const SubmitOption* find_option(std::string_view key) const {
    return submission.find_option(key);
  }
  std::string get_text(std::string_view key) const {
    return std::string(submission.get_value(key));
  }
  void reject_value(const SubmitOption& option, std::string_view expected,
                    std::optional<std::string_view> part = std::nullopt);

  // Applies `parse` to the value of `key`. `expected` describes a valid value, for the error.
  template <class Parse>
  auto parse_option(std::string_view key, Parse parse, std::string_view expected) {
    const SubmitOption* option = find_option(key);
    auto value = option != nullptr ? parse(option->value) : std::nullopt;
    if (option != nullptr && !value) reject_value(*option, expected);
    return value;
  }
  std::optional<int> get_count(std::string_view key);

  // Parses `text`, a view into the value of `option`, and adds the size as `term`.
  void add_memory(const SubmitOption& option, std::string_view text, MemoryTerm term,
                  Bytes default_unit);

  Submission& submission;
  ResourceRequest& resources;
  const Environment& environment;
  const Config& config;
};

// A parsed submit command whose operands may name either a script or a command.
struct SubmitCommandLine {
  const SubmitInput& input;
  std::span<const SubmitOption> options;
  bool has_program_name;  // The user typed the submit command's name.
  std::function_ref<const Result<std::string>&(const std::string& file)> read_script;
};

struct ResourceSyntax;  // See schedulers/resource_syntax.hpp.

// The directive and option syntax of one scheduler. A function that is marked optional may be null.
struct SubmitSyntax {
  enum class Style {
    getopt,       // -xy, -n4, --name=value and any unique prefix of a long name.
    single_dash,  // -oo FILE
  };
  std::string_view command;  // "sbatch"
  std::string_view prefix;   // Of a directive: "#SBATCH".
  Style style;
  // Separated by spaces. Each entry is the option's spellings joined by commas, then "=" for each
  // required value, or "?" for an optional value.
  std::string_view options;
  // Environment variables that set options, as "NAME=--key" separated by spaces.
  std::string_view variables;
  // Common incorrect option names, as "--wrong=--right" separated by spaces.
  std::string_view corrections;

  bool stops_at_command;  // Directives after the first command are ignored.
  bool allows_indent;
  bool allows_space_after_hash;
  bool allows_continuation;     // A backslash continues a directive on the next line.
  bool allows_colon_shebang;    // The first line may be ":".
  bool has_ambiguous_prefix;    // `prefix` also starts ordinary comments, as in "#$HOME/bin/tool".
  bool has_comments_in_tokens;  // A # inside a token starts a comment.
  bool has_resource_lists;      // -l a=1,b=2
  std::string_view component_separators;  // Directives that start a heterogeneous component.

  std::string_view mib_suffix, gib_suffix;  // For the sizes that jobfit writes.
  std::string_view command_option;          // Its value is the command to run in place of a script.
  std::string_view variable_option;    // Needed to pass a variable from the submitter to the job.
  std::string_view cumulative_option;  // Repeatable, but the command line overrides the script.
  // Each occurrence adds to the request, so the command line cannot override the script's.
  std::string_view additive_option;
  std::string_view soft_option, hard_option;  // Make the options after them optional or mandatory.
  // The default job names. If empty, the script's file name is not used either.
  std::string_view stdin_job_name, command_job_name;
  // What precedes the job ID, and the cluster, in the output of `command`. Separated by "|".
  std::string_view output_id_prefixes, output_cluster_prefixes;

  // Parses a size in the scheduler's syntax.
  std::optional<Bytes> (*parse_size)(std::string_view text, Bytes default_unit);
  void (*interpret_options)(OptionInterpreter& interpreter);
  // Arguments for `command`, such as {"--mem=16G"}.
  std::vector<std::string> (*format_memory_options)(const MemoryRequest& memory_request,
                                                    const Config& config);
  // The assumption behind those arguments if MemoryRequest::form is unknown: a sentence, or empty.
  std::string_view (*describe_assumption)(const MemoryRequest& memory_request,
                                          const Config& config);
  // The changes that add the values of `memory_request` which `submission` lacks.
  std::vector<OptionChange> (*make_missing_memory_changes)(const Submission& submission,
                                                           const MemoryRequest& memory_request,
                                                           const Config& config);
  // The key and value that reduce `array` to the element `index`.
  OptionChange (*select_element)(const Submission& array, std::int64_t index);
  // Optional, where schedulers share `prefix`: whether `directives` are for this one.
  bool (*matches_directives)(std::string_view directives, std::optional<Scheduler> local);
  // Optional: the operands that form a command, or none if they name a script.
  std::span<const std::string> (*find_command)(const SubmitCommandLine& command_line);
  // Optional: whether `command` reads directives only from standard input at this site.
  bool (*requires_stdin)(const Config& config);
  // Optional: `size` as this site accepts it. `default_unit` is that of its option, if known.
  std::string (*format_site_size)(Bytes size, std::optional<Bytes> default_unit);

  const ResourceSyntax* resource_syntax;
};

const SubmitSyntax& get_syntax(Scheduler scheduler);

// Formats `size` in GiB if that is exact, else in MiB, rounded up: "16G", "1500M".
std::string format_option_size(Bytes size, std::string_view mib_suffix,
                               std::string_view gib_suffix);

// A count is between 1 and ten million. Products saturate at that maximum.
std::optional<int> parse_count(std::string_view text);
int multiply_counts(int a, int b);
constexpr int divide_rounding_up(int total, int divisor) { return (total + divisor - 1) / divisor; }

// "1-100:2,200%10"
std::optional<JobArray> parse_array(std::string_view text);

// For a scheduler with one memory value: adds its default option if `submission` has no memory
// term.
std::vector<OptionChange> make_default_memory_changes(const Submission& submission,
                                                      const MemoryRequest& memory_request,
                                                      const Config& config);

}  // namespace jobfit
