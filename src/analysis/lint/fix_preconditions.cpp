#include "analysis/lint/fix_preconditions.hpp"

#include <limits>

namespace jobfit {
namespace {

// Matches statements of csh, Python, R, Perl and Julia.
bool is_foreign_statement(std::string_view line) {
  const std::string_view first_word = consume_word(line);
  if (contains_word(first_word, "setenv foreach endif switch import from def use using my"))
    return true;
  const std::string_view call = first_word.substr(get_leading_identifier(first_word).size());
  if (call.size() < first_word.size() && call.starts_with('(') && !call.starts_with("()"))
    return true;
  const std::string_view second_word = consume_word(line);
  if (first_word == "set") return second_word.contains('=') || consume_word(line) == "=";
  return second_word == "=" || second_word == "<-";
}

bool activates_option(const Diagnostic& diagnostic) {
  return !diagnostic.edits.empty() &&
         contains_word(diagnostic.code,
                       "late_directive indented_directive misspelt_directive unknown_option");
}

size_t count_conflicts(const LintContext& context, std::string script) {
  SubmitInput input = context.submission;
  input.script = std::move(script);
  const Submission submission = parse_submission(
      std::move(input), [](const char*) { return std::optional<std::string>(); }, context.config);
  LintContext trial(submission, context.facts, context.config);
  for (const auto check :
       {trial.traits.check_options, trial.traits.check_memory, trial.traits.check_layout}) {
    if (check != nullptr) check(trial);
  }
  size_t conflict_count = std::ranges::count_if(trial.diagnostics, [](const auto& diagnostic) {
    return contains_word(diagnostic.code,
                         "conflicting_memory mixed_resource_styles more_nodes_than_tasks "
                         "tasks_exceed_layout");
  });
  std::map<std::string_view, std::string_view> value_by_key;
  for (const SubmitOption& option : submission.options) {
    if (option.source != OptionSource::script) continue;
    const auto entry = value_by_key.try_emplace(option.key, option.value).first;
    if (entry->second != option.value) ++conflict_count;
  }
  return conflict_count;
}

}  // namespace

bool may_need_other_interpreter(const LintContext& context) {
  const std::string_view first_line = trim(context.lines[0].text);
  const bool is_malformed_shebang =
      first_line.starts_with('!') || (first_line.starts_with('#') && first_line.contains("bin/") &&
                                      !first_line.ends_with("/bash"));
  return is_malformed_shebang || std::ranges::any_of(context.lines, [](const ScriptLine& line) {
           return !trim(line.text).starts_with('#') && is_foreign_statement(line.text);
         });
}

int find_setup_end(const LintContext& context) {
  int end = std::numeric_limits<int>::max();
  const std::string_view prefix_name = context.syntax.prefix.substr(1);
  for (const ShellCommand& command : context.shell.commands) {
    if (command.get_program() == "exit" || (classify_parallelism(command) != Parallelism::none &&
                                            command.get_program() != prefix_name))
      end = std::min(end, command.line());
  }
  const int first_command_line = context.submission.first_command_line;
  if (first_command_line == 0) return end;
  if (!context.shell.is_shell) return first_command_line;
  for (const ScriptLine& line : std::span(context.lines).subspan(first_command_line - 1)) {
    std::string_view rest = line.text;
    const std::string_view word = consume_word(rest);
    if (contains_word(word, "if case for while until function") || word.contains("()") ||
        trim(rest).starts_with("()") || word.starts_with("#!/"))
      return std::min(end, line.number);
  }
  return end;
}

bool is_prefix_misspelling(std::string_view word, std::string_view name) {
  const std::string typed = to_lower(word);
  const std::string expected = to_lower(name);
  if (std::ranges::is_permutation(typed, expected)) return true;
  for (size_t index = 0; expected.size() > 4 && index < expected.size(); ++index) {
    if (std::string(expected).erase(index, 1) == typed) return true;
  }
  return false;
}

void remove_conflicting_edits(LintContext& context) {
  std::vector<Edit> edits;
  for (const Diagnostic& diagnostic : context.diagnostics) {
    if (activates_option(diagnostic)) edits.append_range(diagnostic.edits);
  }
  const std::string& script = context.submission.script;
  if (edits.empty() || count_conflicts(context, apply_edits(script, std::move(edits))) <=
                           count_conflicts(context, script))
    return;
  for (Diagnostic& diagnostic : context.diagnostics) {
    if (activates_option(diagnostic)) diagnostic.edits.clear();
  }
}

}  // namespace jobfit
