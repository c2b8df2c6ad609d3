#pragma once

// Decides which commands of a job script jobfit measures. `run` and `lint` share the result.

#include <optional>
#include <span>

#include "analysis/script/shell.hpp"

namespace jobfit {

// The line that measures the rest of a script, in the syntax of the shell at `interpreter`.
std::string format_measure_line(std::string_view interpreter, std::string_view command);

// Whether `command` is `jobfit measure`, or the `eval` around it.
bool is_measure_command(const ShellCommand& command);

// Whether `arguments` contain `jobfit run`.
bool contains_wrapper(std::span<const std::string> arguments);

// Whether the process with `arguments` needs only a few MiB, whatever its input.
bool is_low_memory_command(std::span<const std::string> arguments);

struct ScriptCoverage {
  std::optional<int> measure_line;
  std::vector<ShellCommand> wrapped;     // The commands that contain `jobfit run`.
  std::vector<ShellCommand> unmeasured;  // The others above measure_line that may need memory.
};

// A command that names `inner_script`, a file name, counts as measured.
ScriptCoverage analyze_script_coverage(const ShellScript& script,
                                       std::string_view inner_script = {});

// Whether a wrapper with `arguments` precedes the last of `coverage.wrapped`, which is not quiet.
bool has_later_wrapper(const ScriptCoverage& coverage, std::span<const std::string> arguments);

// The value of --name, if every wrapper of `script` has the same constant one.
std::optional<std::string> find_explicit_name(const ShellScript& script);

}  // namespace jobfit
