#include "analysis/script/script_restart.hpp"

#include "analysis/script/programs.hpp"
#include "analysis/script/script_coverage.hpp"
#include "base/format.hpp"
#include "base/string_scanning.hpp"

namespace jobfit {
namespace {

// These change only the shell's own state, or print nothing outside a substitution.
constexpr std::string_view kRepeatablePrograms =
    ". : [ [[ alias basename conda declare dirname limit ml module nproc set setopt shopt source "
    "test trap true ulimit umask unlimit unset unsetenv";

bool starts_function(std::string_view line) {
  const bool has_keyword = consume_prefix(line, "function ");
  const std::string_view name = get_leading_identifier(line);
  return !name.empty() && (has_keyword || trim(line.substr(name.size())).starts_with("()"));
}

bool is_absolute_directory(std::string_view word) {
  return word.starts_with('/') || word.starts_with('~') ||
         (word.starts_with('$') &&
          std::ranges::any_of(split_words("_O_WORKDIR _SUBMIT_DIR _SUBCWD HOME"),
                              [&](std::string_view name) { return word.contains(name); }));
}

bool is_repeatable(const ShellCommand& command, bool allows_absolute_cd) {
  const std::string& program = command.words.front().text;
  const std::string_view argument =
      command.words.size() > 1 ? command.words[1].text : std::string_view();
  if (program == "cd") return allows_absolute_cd && is_absolute_directory(argument);
  if (program == "command") return argument == "-v";
  if (program == "conda") return argument == "activate";
  if (contains_word(program, "module ml") && contains_word(argument, "list avail")) return false;
  if (contains_word(program, ". source") && classify_parallelism(command) != Parallelism::none)
    return false;
  return contains_word(program, kRepeatablePrograms) && !command.is_background;
}

// A directory that is twice in a search path does no harm.
bool is_self_referential(const ShellAssignment& assignment) {
  const std::string& value = assignment.value.text;
  return !assignment.name.ends_with("PATH") &&
         (value.contains("$" + assignment.name) || value.contains("$((") ||
          value.contains(fmt("${{{}}}", assignment.name)));
}

}  // namespace

std::optional<SplitScript> split_at_measure_line(std::string_view script) {
  const auto line = analyze_script_coverage(parse_shell(script)).measure_line;
  if (!line) return std::nullopt;
  std::string_view rest = script;
  for (int skipped_count = 1; skipped_count < *line; ++skipped_count) consume_until(rest, '\n');
  const size_t line_offset = script.size() - rest.size();
  const size_t command_offset = script.find(" measure", line_offset);
  const size_t begin = script.rfind("eval", command_offset);
  size_t end = script.find_first_of(")`", command_offset);
  if (begin == std::string_view::npos || begin < line_offset || end == std::string_view::npos)
    return std::nullopt;
  end += script.substr(end + 1).starts_with('"') ? 2 : 1;
  // ":" stands in for the `eval`, since an operator may follow it.
  return SplitScript{std::string(script.substr(0, begin)),
                     fmt("{}:{}", std::string(*line - 1, '\n'), script.substr(end))};
}

ScriptPrologue separate_functions(std::string_view script) {
  ScriptPrologue prologue;
  for (bool is_in_function = false; !script.empty();) {
    const std::string_view line = consume_until(script, '\n');
    const bool is_first_line = !is_in_function && starts_function(line);
    is_in_function |= is_first_line;
    (is_in_function ? prologue.functions : prologue.commands) += line;
    if (is_in_function) prologue.functions += '\n';
    prologue.commands += '\n';
    if (line.starts_with('}') || (is_first_line && trim(line).ends_with('}')))
      is_in_function = false;
    // The end of the function was not found, so what follows it is unknown.
    if (is_in_function && script.empty())
      prologue.commands += std::exchange(prologue.functions, "");
  }
  return prologue;
}

std::optional<int> find_unrepeatable_line(std::string_view commands, bool allows_absolute_cd) {
  const ShellScript script = parse_shell(commands);
  for (const ShellCommand& command : script.commands) {
    if (!is_repeatable(command, allows_absolute_cd)) return command.line();
  }
  const auto assignment = std::ranges::find_if(script.assignments, is_self_referential);
  if (assignment != script.assignments.end()) return assignment->value.line;
  return std::nullopt;
}

}  // namespace jobfit
