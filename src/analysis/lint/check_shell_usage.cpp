// Rules about arrays, the job's variables, and background commands.

#include <ranges>

#include "analysis/lint/lint_context.hpp"

namespace jobfit {
namespace {

// The first word that expands the variable `name`; null if the script assigns or tests it anywhere.
const ShellWord* find_unguarded_use(const LintContext& context, std::string_view name) {
  const ShellScript& shell = context.shell;
  if (!shell.code.contains(name)) return nullptr;
  for (const std::string_view suffix : {"=", ":", "-", "+"}) {
    if (shell.code.contains(fmt("{}{}", name, suffix))) return nullptr;
  }
  const std::string unbraced = fmt("${}", name);
  const std::string braced = fmt("${{{}}}", name);
  const auto uses_variable = [&](const ShellWord& word) {
    const size_t offset = word.text.find(unbraced);
    return word.text.contains(braced) ||
           (offset != std::string::npos &&
            get_leading_identifier(std::string_view(word.text).substr(offset + 1)) == name);
  };
  const ShellWord* first = nullptr;
  for (const ShellCommand& command : shell.commands) {
    const auto word = std::ranges::find_if(command.words, uses_variable);
    if (word == command.words.end() || contains_word(command.get_program(), "echo printf"))
      continue;
    if (contains_word(command.get_program(), "[ [[ test") || submits_jobs(command)) return nullptr;
    if (first == nullptr) first = &*word;
  }
  return first;
}

void check_variables(LintContext& context) {
  const LintTraits& traits = context.traits;
  const bool has_own_directives = !context.submission.options.empty();
  const bool is_multi_scheduler = std::ranges::contains(
      context.diagnostics, std::string_view("foreign_directive"), &Diagnostic::code);
  for (const auto variable : {&LintTraits::index_variable, &LintTraits::directory_variable,
                              &LintTraits::cores_variable}) {
    if (!has_own_directives || is_multi_scheduler || context.shell.code.contains(traits.*variable))
      continue;
    std::set<std::string_view> foreign_names;
    for (const SchedulerBackend* backend : get_backends()) {
      // Where two schedulers share a prefix, the script's scheduler is often only a guess.
      if (backend->syntax.prefix != context.syntax.prefix)
        foreign_names.insert(backend->lint.*variable);
    }
    for (const std::string_view name : foreign_names) {
      const ShellWord* use = find_unguarded_use(context, name);
      if (use == nullptr) continue;
      context.report(
          "unset_variable", use->line,
          fmt("{} does not set ${}.", get_display_name(context.submission.scheduler), name),
          fmt("Use ${}.", traits.*variable));
    }
  }
  if (!traits.cores_variable_option.empty() && !context.has_option(traits.cores_variable_option)) {
    if (const ShellWord* use = find_unguarded_use(context, traits.cores_variable)) {
      context.report("unset_variable", use->line,
                     fmt("${} is empty, since the job has no {}.", traits.cores_variable,
                         traits.cores_variable_option),
                     fmt("Add that option, or use ${}.", traits.host_cores_variable));
    }
  }
  if (const ShellWord* use =
          context.resources.array ? nullptr : find_unguarded_use(context, traits.index_variable)) {
    context
        .report("unset_variable", use->line,
                fmt("${} has no index, unless the job is submitted as an array.",
                    traits.index_variable),
                "")
        .severity = Severity::note;
  }
}

void check_array(LintContext& context) {
  if (!context.resources.array || context.resources.array->count < 2) return;
  const int line = context.get_line(context.traits.array_options);
  const LintTraits& traits = context.traits;
  const auto reads_index = [&](const SchedulerBackend* backend) {
    return context.shell.code.contains(backend->lint.index_variable);
  };
  if (context.parallelism != Parallelism::none && context.parallelism != Parallelism::unknown &&
      std::ranges::none_of(get_backends(), reads_index)) {
    context.report("array_index_unused", line,
                   fmt("All {} elements run the same commands.", context.resources.array->count),
                   fmt("Choose each one's work by ${}.", traits.index_variable));
  }
  for (const std::string_view key : split_words(traits.output_options)) {
    const SubmitOption* option = context.submission.find_option(key);
    if (option == nullptr || context.is_invalid_line(option->line) ||
        option->value.ends_with('/') || option->value.starts_with("/dev/")) {
      continue;
    }
    const auto parts = split(option->value, '%');
    const auto is_element_placeholder = [&](std::string_view part) {
      const auto* const letter = std::ranges::find_if_not(part, is_digit);
      return letter != part.end() && traits.element_placeholders.contains(*letter);
    };
    if (parts.empty() || std::any_of(parts.begin() + 1, parts.end(), is_element_placeholder))
      continue;
    Diagnostic& diagnostic = context.report(
        "array_output_shared", option->line,
        fmt("All {} elements write to {}.", context.resources.array->count, option->value),
        fmt("Put %{} in the name.", traits.element_placeholders.front()));
    const bool is_append_mode = contains_word(key, traits.appending_options) ||
                                (context.has_option(traits.open_mode_option) &&
                                 context.submission.get_value(traits.open_mode_option) == "append");
    if (is_append_mode) diagnostic.severity = Severity::note;
  }
}

void check_background(LintContext& context) {
  for (const ShellCommand& command : context.shell.commands | std::views::reverse) {
    const bool is_trivial = classify_parallelism(command) == Parallelism::none;
    if (command.is_background && !is_trivial) {
      Diagnostic& diagnostic = context.report(
          "background_without_wait", command.line(),
          fmt("The job ends, and {} is killed, as soon as the script has started it.",
              get_unwrapped_program(command)),
          "End the script with `wait`.");
      // A command inside a function may be waited for by the caller.
      if (context.shell.code.contains("wait")) diagnostic.severity = Severity::note;
    }
    if (!is_trivial || contains_word(command.get_program(), "wait sleep read source .")) return;
  }
}

}  // namespace

void check_shell_usage(LintContext& context) {
  check_variables(context);
  check_array(context);
  check_background(context);
}

}  // namespace jobfit
