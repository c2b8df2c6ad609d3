#include "schedulers/rewrite.hpp"

#include <map>
#include <ranges>

#include "schedulers/option_parser.hpp"

namespace jobfit {
namespace {

// The chunks of one select statement keep their proportions.
Bytes compute_term_size(const MemoryTerm& term, Bytes option_total,
                        const MemoryRequest& memory_request) {
  const bool is_reservation =
      term.role == MemoryTerm::Role::request || memory_request.is_limit_kept;
  const Bytes total = is_reservation ? memory_request.request : memory_request.limit;
  Bytes size =
      option_total > Bytes() ? total * (term.size / option_total) : total / term.multiplier;
  if (term.scope == RequestScope::core && memory_request.memory_core_count)
    size = total / *memory_request.memory_core_count;
  const bool is_increase_only = term.role == MemoryTerm::Role::secondary_limit ||
                                (term.limits_address_space && !memory_request.covers_address_space);
  return is_increase_only ? std::max(size, term.size) : size;
}

// Replaces only the characters that differ, which preserves surrounding quotes and escapes.
Edit make_value_edit(const SubmitOption& option, std::string_view value) {
  std::string_view old_value = option.value;
  size_t begin = 0;
  for (; old_value.size() > 1 && value.starts_with(old_value.front()); ++begin) {
    old_value.remove_prefix(1);
    value.remove_prefix(1);
  }
  while (old_value.size() > 1 && value.ends_with(old_value.back())) {
    old_value.remove_suffix(1);
    value.remove_suffix(1);
  }
  return {option.offsets[begin], option.offsets[begin + old_value.size() - 1] + 1,
          std::string(value)};
}

void append_option(std::vector<std::string>& arguments, std::string_view key,
                   std::string_view value) {
  std::ranges::move(make_option_arguments(key, value), std::back_inserter(arguments));
}

// If a change adds the cumulative option to the command line, repeats the script's other
// occurrences there.
void repeat_cumulative_options(const Submission& submission, std::span<const OptionChange> changes,
                               std::vector<std::string>& arguments) {
  const std::string_view key = get_syntax(submission.scheduler).cumulative_option;
  const SubmitOption* last_option = submission.find_option(key);
  if (last_option == nullptr || last_option->source != OptionSource::script) return;
  if (!std::ranges::contains(changes, key, &OptionChange::key)) return;
  for (size_t index = 0; index < submission.options.size(); ++index) {
    if (submission.options[index].key == key &&
        !std::ranges::contains(changes, index, &OptionChange::option)) {
      append_option(arguments, key, submission.options[index].value);
    }
  }
}

// The option that an added option needs before it in order to be mandatory, or empty.
std::string_view get_hard_option(const Submission& submission) {
  const SubmitSyntax& syntax = get_syntax(submission.scheduler);
  return submission.find_option(syntax.soft_option) != nullptr ? syntax.hard_option : "";
}

std::string format_directive(Scheduler scheduler, std::span<const std::string> arguments) {
  std::string line(get_syntax(scheduler).prefix);
  for (const std::string& argument : arguments) {
    line += argument.find_first_of("[ ") == std::string::npos ? " " + argument
                                                              : fmt(" \"{}\"", argument);
  }
  return line;
}

std::string format_size(const SubmitSyntax& syntax, Bytes size, std::optional<Bytes> default_unit) {
  return syntax.format_site_size != nullptr
             ? syntax.format_site_size(size, default_unit)
             : format_option_size(size, syntax.mib_suffix, syntax.gib_suffix);
}

}  // namespace

std::string format_scheduler_size(Scheduler scheduler, Bytes size) {
  return format_size(get_syntax(scheduler), size, std::nullopt);
}

OptionChange make_term_change(const Submission& submission, const MemoryTerm& term,
                              std::string_view text) {
  const SubmitOption& option = submission.options[term.option];
  return {term.option, option.key,
          std::string(option.value).replace(term.offset, term.text.size(), text)};
}

std::vector<OptionChange> compute_memory_changes(const Submission& submission,
                                                 const MemoryRequest& memory_request,
                                                 const Config& config) {
  std::map<size_t, Bytes> totals;
  const std::string_view additive_option = get_syntax(submission.scheduler).additive_option;
  const auto get_total = [&](const MemoryTerm& term) -> Bytes& {
    return totals[submission.options[term.option].key == additive_option ? SIZE_MAX : term.option];
  };
  for (const MemoryTerm& term : submission.memory) get_total(term) += term.total();

  std::vector<OptionChange> changes;
  // In reverse order, so that the offsets of an option's earlier terms stay valid.
  for (const MemoryTerm& term : submission.memory | std::views::reverse) {
    if (memory_request.is_limit_kept && !term.is_request()) continue;
    Bytes size = compute_term_size(term, get_total(term), memory_request);
    // If the job is spread, one task's limit may have to cover the usage of the whole job.
    if (term.role == MemoryTerm::Role::limit && term.scope == RequestScope::task &&
        submission.resources.may_spread)
      size = std::max(size, std::min(term.size, memory_request.limit));
    if (size == term.size && !term.is_unit_assumed) continue;
    const std::string text = format_size(get_syntax(submission.scheduler), size, term.default_unit);
    if (!changes.empty() && changes.back().option == term.option) {
      changes.back().value.replace(term.offset, term.text.size(), text);
    } else {
      changes.push_back(make_term_change(submission, term, text));
    }
  }
  std::ranges::reverse(changes);
  // A job without a limit does not get one.
  if (memory_request.is_limit_kept &&
      std::ranges::any_of(submission.memory, &MemoryTerm::is_request))
    return changes;
  const MemoryRequest sized_request{memory_request.request, memory_request.limit,
                                    submission.resources.cores, submission.resources.nodes};
  std::ranges::move(get_syntax(submission.scheduler)
                        .make_missing_memory_changes(submission, sized_request, config),
                    std::back_inserter(changes));
  return changes;
}

std::vector<std::string> apply_argument_changes(const Submission& submission,
                                                std::span<const OptionChange> changes) {
  std::vector<std::string> added_arguments;
  std::map<size_t, std::vector<Edit>> edits;
  repeat_cumulative_options(submission, changes, added_arguments);
  for (const OptionChange& change : changes) {
    const SubmitOption* option = change.option ? &submission.options[*change.option] : nullptr;
    if (option != nullptr && option->source == OptionSource::command_line &&
        !option->value.empty()) {
      edits[option->argument_index].push_back(make_value_edit(*option, change.value));
    } else {
      append_option(added_arguments, change.key, change.value);
    }
  }
  const std::string_view hard_option = get_hard_option(submission);
  if (!added_arguments.empty() && !hard_option.empty())
    added_arguments.emplace(added_arguments.begin(), hard_option);
  std::vector<std::string> arguments = submission.arguments;
  for (const auto& [index, argument_edits] : edits)
    arguments[index] = apply_edits(arguments[index], argument_edits);
  std::ranges::move(added_arguments, std::back_inserter(arguments));
  return arguments;
}

std::vector<Edit> make_script_edits(const Submission& submission,
                                    std::span<const OptionChange> changes) {
  std::vector<Edit> edits;
  if (submission.is_command) return edits;
  for (const OptionChange& change : changes) {
    const SubmitOption* option = change.option ? &submission.options[*change.option] : nullptr;
    if (option == nullptr) {
      std::string line = format_option_directive(submission.scheduler, change.key, change.value);
      if (const auto hard_option = get_hard_option(submission); !hard_option.empty())
        line.insert(line.find(' '), fmt(" {}", hard_option));
      edits.push_back(make_line_insertion(submission, line));
    } else if (option->source == OptionSource::script && !option->value.empty()) {
      edits.push_back(make_value_edit(*option, change.value));
    }
  }
  return edits;
}

Edit make_line_insertion(const Submission& submission, std::string_view line) {
  const size_t offset = submission.directives_end;
  const bool is_line_start = offset == 0 || submission.script[offset - 1] == '\n';
  return {offset, offset, fmt("{}{}\n", is_line_start ? "" : "\n", line)};
}

std::string format_option_directive(Scheduler scheduler, std::string_view key,
                                    std::string_view value) {
  return format_directive(scheduler, make_option_arguments(key, value));
}

std::string format_memory_directive(Scheduler scheduler, const MemoryRequest& memory_request,
                                    const Config& config) {
  return format_directive(scheduler,
                          get_syntax(scheduler).format_memory_options(memory_request, config));
}

std::string_view describe_directive_assumption(Scheduler scheduler,
                                               const MemoryRequest& memory_request,
                                               const Config& config) {
  return memory_request.form.empty()
             ? get_syntax(scheduler).describe_assumption(memory_request, config)
             : "";
}

std::optional<OptionChange> make_variable_change(const Submission& submission,
                                                 const std::string& assignment) {
  const std::string key(get_syntax(submission.scheduler).variable_option);
  if (key.empty()) return std::nullopt;
  // A second occurrence of the option would override the first.
  const SubmitOption* option = submission.find_option(key);
  if (option == nullptr || option->value.empty())
    return OptionChange{std::nullopt, key, assignment};
  return OptionChange{option - submission.options.data(), key, option->value + "," + assignment};
}

}  // namespace jobfit
