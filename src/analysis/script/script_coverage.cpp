#include "analysis/script/script_coverage.hpp"

#include <ranges>
#include <set>

#include "analysis/script/programs.hpp"
#include "base/format.hpp"
#include "base/string_scanning.hpp"

namespace jobfit {
namespace {

// Streaming filters, file utilities, monitors and submit commands.
constexpr std::string_view kLowMemoryPrograms =
    "bjobs bsub bunzip2 bzip2 cat chgrp chown cmp cp curl cut egrep fgrep file find flock getopt "
    "getopts grep gunzip gzip hash head jobfit kill less limit logger mail md5sum mkfifo more mv "
    "nvidia-smi paste ps pv qsub rsync sacct sbatch sed sha1sum sha256sum sinfo sleep squeue "
    "ssh-agent sstat stat sync tail tar tee tr type typeset uniq unlimit unzip uptime wc wget yes "
    "zcat zip setopt unsetenv let endif end endsw switch foreach breaksw";

std::vector<std::string> get_texts(const ShellCommand& command) {
  return {std::from_range, command.words | std::views::transform(&ShellWord::text)};
}

bool names_jobfit(std::string_view word) {
  return contains_ignoring_case(get_base_name(word), "jobfit") || word == "$0";
}

bool is_function(const ShellScript& script, std::string_view name) {
  return script.code.contains(fmt("{}()", name)) || script.code.contains(fmt("{} ()", name)) ||
         script.code.contains(fmt("function {}", name));
}

// The parser also lists the patterns of a `case`, arithmetic, and the second half of a compound
// test.
bool is_syntax_fragment(const ShellScript& script, const ShellCommand& command) {
  const std::string& first = command.words.front().text;
  const bool is_pattern = command.words.size() == 1 && script.code.contains("esac") &&
                          (script.code.contains(first + ")") || script.code.contains(first + "|"));
  const bool is_arithmetic =
      script.code.contains("((" + first) || script.code.contains("(( " + first);
  return is_pattern || is_arithmetic || first.empty() || first.starts_with('-') ||
         first.contains('*') || first.contains("++") || command.words.back().text == "]]";
}

bool may_need_memory(const ShellScript& script, const ShellCommand& command) {
  const std::string_view program = get_unwrapped_program(command);
  if (classify_parallelism(command) == Parallelism::none || is_syntax_fragment(script, command) ||
      is_function(script, program) || program == "exec" ||
      program.starts_with("$LSB_")) {  // LSF adds these to a script without an interpreter line.
    return false;
  }
  // `eval "$(conda shell.bash hook)"`: the command inside is listed separately.
  if (program == "eval" && command.words.size() == 2 &&
      (command.words[1].text.starts_with("$(") || command.words[1].text.starts_with('`'))) {
    return false;
  }
  std::vector<std::string> arguments = get_texts(command);
  arguments.erase(arguments.begin(), std::ranges::find(arguments, program, get_base_name));
  return !is_low_memory_command(arguments);
}

// Whether every constant word after the "--" of `command` is among `arguments`.
bool may_expand_to(const ShellCommand& command, std::span<const std::string> arguments) {
  const auto separator = std::ranges::find(command.words, std::string_view("--"), &ShellWord::text);
  return std::all_of(separator, command.words.end(), [&](const ShellWord& word) {
    return word.text == "--" || word.text.find_first_of("$`*?~{[") != std::string::npos ||
           std::ranges::contains(arguments, word.text);
  });
}

}  // namespace

std::string format_measure_line(std::string_view interpreter, std::string_view command) {
  return interpreter.contains("csh") ? fmt("eval \"`{}`\"", command)
                                     : fmt("eval \"$({})\"", command);
}

bool is_measure_command(const ShellCommand& command) {
  if (command.words.size() < 2) return false;
  const std::string& argument = command.words[1].text;
  return command.get_program() == "eval"
             ? contains_ignoring_case(argument, "jobfit") && argument.contains(" measure")
             : names_jobfit(command.words[0].text) && argument == "measure";
}

bool contains_wrapper(std::span<const std::string> arguments) {
  const auto is_wrapper = [](const std::string& word, const std::string& next) {
    return (next == "run" && names_jobfit(word)) || word.contains("jobfit run ") ||
           next.contains("jobfit run ");
  };
  return std::ranges::adjacent_find(arguments, is_wrapper) != arguments.end();
}

bool is_low_memory_command(std::span<const std::string> arguments) {
  if (arguments.empty()) return false;  // As for a process during its exec.
  const std::string_view program = get_base_name(arguments.front());
  // awk streams its input, unless its program has arrays or is in a file.
  const auto may_store_input = [](const std::string& argument) {
    return argument.contains('[') || argument.starts_with("-f");
  };
  if (contains_word(program, "awk gawk mawk"))
    return std::ranges::none_of(arguments, may_store_input);
  return contains_word(program, kLowMemoryPrograms) ||
         (arguments.size() == 2 && contains_word(arguments[1], "--version -version -V --help"));
}

ScriptCoverage analyze_script_coverage(const ShellScript& script, std::string_view inner_script) {
  ScriptCoverage coverage;
  const auto names_inner_script = [&](const ShellWord& word) {
    return !inner_script.empty() && get_base_name(word.text) == inner_script;
  };
  for (const ShellCommand& command : script.commands) {
    if (is_measure_command(command)) {
      coverage.measure_line = command.line();
      break;
    }
    if (!contains_word(command.get_program(), "echo printf alias") && !submits_jobs(command) &&
        contains_wrapper(get_texts(command))) {
      coverage.wrapped.push_back(command);
    } else if (std::ranges::none_of(command.words, names_inner_script) &&
               may_need_memory(script, command)) {
      coverage.unmeasured.push_back(command);
    }
  }
  return coverage;
}

bool has_later_wrapper(const ScriptCoverage& coverage, std::span<const std::string> arguments) {
  const auto matches = [&](const ShellCommand& command) {
    return may_expand_to(command, arguments);
  };
  const auto is_quiet = [](const ShellWord& word) {
    return contains_word(word.text, "-q --quiet");
  };
  return std::ranges::any_of(coverage.wrapped, matches) && !matches(coverage.wrapped.back()) &&
         std::ranges::none_of(coverage.wrapped.back().words, is_quiet);
}

std::optional<std::string> find_explicit_name(const ShellScript& script) {
  std::set<std::string> names;
  for (const ShellCommand& command : script.commands) {
    const bool is_whole_script = is_measure_command(command);
    if (!is_whole_script && !contains_wrapper(get_texts(command))) continue;
    const std::span options(
        command.words.begin(),
        std::ranges::find(command.words, std::string_view("--"), &ShellWord::text));
    if (is_whole_script) names.clear();
    names.insert(find_option_value(options, "--name").value_or(ShellWord()).text);
    if (is_whole_script) break;
  }
  if (names.size() != 1 || names.begin()->empty() || names.begin()->contains('$'))
    return std::nullopt;
  return *names.begin();
}

}  // namespace jobfit
