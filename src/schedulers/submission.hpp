#pragma once

// The parser of job scripts and submit options, shared by `lint`, `submit` and the hooks.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/config.hpp"
#include "base/host.hpp"
#include "model/job_attempt.hpp"

namespace jobfit {

// In ascending order of precedence.
enum class OptionSource { script, environment, command_line };

// One option, or one resource of a -l list.
struct SubmitOption {
  std::string key;  // The canonical spelling: "--ntasks" also for -n, and "mem" for a resource.
  std::string value;
  OptionSource source{};
  int line = 0;               // 1-based; 0 outside the script.
  size_t argument_index = 0;  // Of the command-line argument that contains the value.
  // The offset of each character of `value`, in the script or in that argument.
  std::vector<size_t> offsets;
};

// The unit of allocation to which a memory size applies.
enum class RequestScope { job, host, task, core, gpu };
constexpr auto get_enum_names(RequestScope) {
  return std::array{"job", "host", "task", "core", "gpu"};
}

// One effective memory size in a submission.
struct MemoryTerm {
  enum class Role {
    request,
    limit,
    both,
    secondary_limit,  // Such as vmem beside mem. It is raised but never lowered.
  };
  size_t option = 0;  // Index into Submission::options.
  size_t offset = 0;  // Of `text` in the option's value.
  std::string text;   // As written: "4G".
  Role role = Role::both;
  RequestScope scope = RequestScope::job;
  int multiplier = 1;  // The job's number of `scope` units.
  Bytes size;
  std::optional<Bytes> default_unit;  // Set if `text` has no unit.
  bool is_unit_assumed = false;       // The site's default unit could not be determined.
  bool limits_address_space = false;

  Bytes total() const { return size * multiplier; }
  bool is_request() const { return role == Role::request || role == Role::both; }
  bool is_limit() const { return role == Role::limit || role == Role::both; }
};

struct JobArray {
  std::string indexes;  // "1-100:2", without the concurrency limit.
  std::int64_t count = 0;
};

// The effective resource request of a job, or of each element of an array.
struct ResourceRequest {
  std::string name;  // Or the script's file name, where the scheduler would use that.
  std::string queue;
  std::string account;
  int cores = 1;  // On all hosts.
  int tasks = 1;
  int nodes = 1;                    // The minimum. PBS Pro's chunks count as nodes.
  int host_cores = 1;               // The maximum per node, on `nodes` hosts.
  bool may_spread = false;          // The scheduler may use more than `nodes` hosts.
  bool may_get_more_cores = false;  // Than `cores`, as with a whole node or a range.
  bool exclusive = false;           // No other job shares its hosts.
  bool all_host_memory = false;     // Slurm's --mem=0.
  bool is_heterogeneous = false;    // Only the first component is described.
  int gpus = 0;
  std::optional<Bytes> request;       // The job's total, on `nodes` hosts.
  std::optional<Bytes> limit;         // The job's total, on `nodes` hosts.
  std::optional<Bytes> host_request;  // The maximum per node.
  std::optional<Seconds> time_limit;
  std::optional<JobArray> array;
};

// Input that the submit command cannot parse.
struct ParseError {
  enum class Kind {
    unknown_option,
    missing_value,
    unexpected_argument,
    unterminated_quote,
    invalid_value
  };
  Kind kind{};
  int line = 0;
  std::string token;
  std::string hint;              // The suggested option, or the expected value format.
  std::optional<size_t> option;  // Index into Submission::options, for `invalid_value`.
};

struct SubmitInput {
  Scheduler scheduler{};
  std::string script;                  // May be empty, when only the options are known.
  std::string file;                    // Of the script; empty if it was piped.
  std::vector<std::string> arguments;  // The submit command's options.
  std::vector<std::string> operands;   // The script or command, and its arguments.
  bool is_command = false;             // `script` is a command, as in `bsub ./app` or --wrap.
  bool requires_stdin = false;  // The submit command reads directives only from standard input.
};

struct Submission : SubmitInput {
  std::vector<SubmitOption> options;  // A later option overrides an earlier one with the same key.
  std::vector<MemoryTerm> memory;
  std::vector<ParseError> errors;
  ResourceRequest resources;
  int first_command_line = 0;  // 0 if there is none.
  size_t directives_end = 0;   // The offset in `script` at which to insert a new directive.

  // Returns the effective option with `key`, or null.
  const SubmitOption* find_option(std::string_view key) const;
  std::string_view get_value(std::string_view key) const;
};

// Never fails: invalid input is listed in `errors`. `environment` is the submitter's, for SBATCH_*
// variables and LSF's configuration.
Submission parse_submission(SubmitInput input, const Environment& environment,
                            const Config& config);

// The job that `submission` would create. It has no allocation yet.
JobAttempt make_job_attempt(const Submission& submission);

bool requests_memory_per_core(const Submission& submission);

// Detects the scheduler from the directives of `script`. `local` resolves ambiguous cases.
std::optional<Scheduler> detect_script_scheduler(std::string_view script,
                                                 std::optional<Scheduler> local);

}  // namespace jobfit
