// Rules about options that the scheduler parses differently from what the user intended.

#include "analysis/lint/lint_context.hpp"
#include "schedulers/option_parser.hpp"

namespace jobfit {
namespace {

// Whether the scheduler, or a shell that it starts, expands the variable in this option.
bool is_variable_expanded(const LintContext& context, const SubmitOption& option,
                          std::string_view name) {
  const LintTraits& traits = context.traits;
  return contains_word(option.key, traits.expanded_options) ||
         (traits.expands_variable != nullptr && traits.expands_variable(option.key, name));
}

void check_expansion(LintContext& context, const SubmitOption& option) {
  if (option.source != OptionSource::script || context.is_invalid_line(option.line)) return;
  for (std::string_view rest = option.value; rest.contains('$');) {
    consume_until(rest, '$');
    const std::string_view name =
        get_leading_identifier(rest.substr(rest.find_first_of("{(") == 0 ? 1 : 0));
    if (name.empty() || is_variable_expanded(context, option, name)) continue;
    Diagnostic& diagnostic = context.report_invalid_line(
        "variable_in_directive", option.line,
        fmt("No shell reads a directive, so {} is taken just as it is written.",
            format_option(option)),
        fmt("Write the value out, or give the option on {}'s command line.",
            context.syntax.command));
    // The mail program's shell may still expand the variable.
    if (option.key == "--mail-user") diagnostic.severity = Severity::note;
    return;
  }
  if (option.value.starts_with('~') && contains_word(option.key, context.traits.path_options)) {
    context.report("tilde_in_path", option.line,
                   fmt("{} does not expand the ~ of {}.",
                       get_display_name(context.submission.scheduler), option.value),
                   "Write the full path.");
  }
}

// Whether `word` continues the value at the end of `start`, from which a space separates it.
bool continues_value(const LintContext& context, std::string_view start, std::string_view word) {
  const bool is_in_quotes =
      std::ranges::count(start, '"') % 2 == 1 || std::ranges::count(start, '\'') % 2 == 1;
  if (start.empty() || is_in_quotes || word.starts_with('-')) return false;
  if (start.ends_with('=') || word.starts_with('=')) return true;
  const std::string_view option = start.substr(start.rfind(" -") + 1);
  if (start.ends_with(','))
    return word.contains('=') || !context.syntax.has_resource_lists || !option.starts_with("-l");
  const bool is_size = option.contains("mem") || option.starts_with("-M") || option.contains("tmp");
  return is_size && is_digit(start.back()) && parse_unit(word.substr(0, word.find_first_of(",:")));
}

// Removes the spaces around "=", after "," and before a unit.
std::string remove_stray_spaces(const LintContext& context, std::string_view line) {
  std::string result;
  for (std::string_view rest = line; !rest.empty();) {
    const std::string_view remainder = rest;
    const std::string_view word = consume_word(rest);
    if (!result.empty() && (word.starts_with('#') || word.empty())) {
      return result.append(remainder);
    }
    result += continues_value(context, result, word)
                  ? word
                  : remainder.substr(0, remainder.size() - rest.size());
  }
  return result;
}

// The point in 16.000M may separate thousands, and 16B has a mistyped unit.
std::optional<Bytes> parse_unambiguous_size(std::string_view text) {
  const auto size = parse_bytes(text);
  consume_until(text, '.');
  const auto decimal_count = std::ranges::find_if_not(text, is_digit) - text.begin();
  return size && *size >= kMiB && decimal_count != 3 ? std::optional(*size) : std::nullopt;
}

void report_bad_value(LintContext& context, const ParseError& error) {
  const SubmitOption& option = context.submission.options[*error.option];
  Diagnostic& diagnostic = context.report_invalid_line(
      "bad_value", error.line,
      fmt("{} cannot read {}.", get_display_name(context.submission.scheduler),
          format_option(option)),
      fmt("Write {}.", error.hint));
  // Rewrite an unambiguous size, such as 1.5G, in the scheduler's syntax.
  if (const auto size = parse_unambiguous_size(error.token);
      size && error.hint.starts_with("a size")) {
    std::string value = option.value;
    value.replace(value.rfind(error.token), error.token.size(), context.format_size(*size));
    diagnostic.fix = fmt("Write {}.", context.format_size(*size));
    diagnostic.edits = context.make_edits({error.option, option.key, value});
  } else if (option.value.starts_with('=') && option.value.size() > 1) {
    diagnostic.fix = "Leave out the = after a short option.";
    if (option.line > 0) diagnostic.edits = {{option.offsets[0], option.offsets[0] + 1, " "}};
  }
}

// Whether the option `key` reads `rest`, the text after a misspelt name, as the user meant it.
bool keeps_value_meaning(const LintContext& context, std::string_view key, std::string_view rest) {
  if (!context.traits.has_long_options) return !rest.starts_with('=');
  // Schedulers disagree on the unit of a time that is not HH:MM:SS.
  return key != context.traits.time_option || std::ranges::count(consume_word(rest), ':') == 2;
}

void report_unknown_option(LintContext& context, const ParseError& error) {
  const std::string_view command = context.syntax.command;
  Diagnostic& diagnostic = context.report_invalid_line(
      "unknown_option", error.line, fmt("{} has no option {}.", command, error.token),
      error.hint.empty() ? fmt("See man {}.", command) : fmt("Write {}.", error.hint));
  if (error.hint.empty()) diagnostic.severity = Severity::warning;
  const std::string_view correction = find_certain_correction(error.token, context.syntax);
  if (correction.empty() || error.line == 0) return;
  std::string line(context.lines[error.line - 1].text);
  for (size_t offset = 0; (offset = line.find(error.token, offset)) != std::string::npos;
       ++offset) {
    const size_t end = offset + error.token.size();
    if (offset == 0 || !is_space(line[offset - 1])) continue;
    if (end < line.size() && line[end] != '=' && !is_space(line[end])) continue;
    if (!keeps_value_meaning(context, correction, std::string_view(line).substr(end))) return;
    diagnostic.edits = {
        context.make_line_edit(error.line, line.replace(offset, error.token.size(), correction))};
    return;
  }
}

void report_parse_error(LintContext& context, const ParseError& error) {
  switch (error.kind) {
    case ParseError::Kind::unknown_option:
      report_unknown_option(context, error);
      break;
    case ParseError::Kind::invalid_value:
      report_bad_value(context, error);
      break;
    case ParseError::Kind::missing_value:
      context.report_invalid_line("missing_value", error.line,
                                  fmt("{} needs a value.", error.token),
                                  "Give it one, or remove it.");
      break;
    case ParseError::Kind::unterminated_quote:
      context.report_invalid_line("open_quote", error.line, "A quote on this line is never closed.",
                                  fmt("Add the closing {}.", error.token));
      break;
    case ParseError::Kind::unexpected_argument: {
      Diagnostic& diagnostic = context.report_invalid_line(
          "stray_word", error.line, fmt("'{}' is neither an option nor a value.", error.token),
          "Remove it, put # before a comment, or quote a value that has spaces.");
      if (context.traits.allows_extra_arguments) {
        diagnostic.severity = error.token.contains('=') ? Severity::warning : Severity::note;
      }
    }
  }
}

void check_parse_errors(LintContext& context) {
  for (const ParseError& error : context.submission.errors) {
    if (context.is_invalid_line(error.line)) continue;
    const std::string_view line = error.line > 0 ? context.lines[error.line - 1].text : "";
    const bool may_be_split = error.kind == ParseError::Kind::unexpected_argument ||
                              error.kind == ParseError::Kind::invalid_value;
    const std::string corrected = remove_stray_spaces(context, line);
    if (!may_be_split || corrected == line) {
      report_parse_error(context, error);
      continue;
    }
    Diagnostic& diagnostic = context.report_invalid_line(
        "space_in_value", error.line, "A space cuts a value on this line short.",
        "Remove the space, quote the value, or put # before a comment.");
    // The extra words may be a comment, and -J=name would make the = a part of the value.
    const Submission joined = context.parse_line(corrected);
    const auto starts_with_equals = [](const auto& option) {
      return option.value.starts_with('=');
    };
    if (!joined.errors.empty() || std::ranges::any_of(joined.options, starts_with_equals)) continue;
    diagnostic.fix = "Write " + corrected;
    diagnostic.edits = {context.make_line_edit(error.line, corrected)};
  }
}

void check_repeated_options(LintContext& context) {
  std::map<std::string_view, const SubmitOption*> last_by_key;
  for (const SubmitOption& option : context.submission.options) {
    const SubmitOption* previous = std::exchange(last_by_key[option.key], &option);
    if (previous == nullptr || previous->value == option.value ||
        contains_word(option.key, context.traits.repeatable_options) || option.key.contains(' ') ||
        previous->source != OptionSource::script || context.is_invalid_line(option.line)) {
      continue;
    }
    if (option.source != OptionSource::script) {
      context.report(
          "overridden_directive", previous->line,
          fmt("{} from {} overrides this.", format_option(option),
              option.source == OptionSource::environment ? "a variable" : "the command line"),
          "");
      continue;
    }
    Diagnostic& diagnostic =
        context.report("repeated_option", option.line,
                       fmt("{} contradicts {} on line {}.", format_option(option),
                           format_option(*previous), previous->line),
                       "Keep only the one that you mean.");
    if (!contains_word(option.key, context.traits.resource_options))
      diagnostic.severity = Severity::note;
  }
}

void check_time_limit(LintContext& context) {
  if (context.traits.time_option.empty() || !context.resources.time_limit) return;
  const SubmitOption* option = context.submission.find_option(context.traits.time_option);
  if (option == nullptr || option->value.contains('-')) return;
  const Seconds time = *context.resources.time_limit;
  const auto colon_count = std::ranges::count(option->value, ':');
  const bool is_bare_seconds =
      colon_count == 0 && context.traits.has_unitless_seconds && time < Seconds(200);
  const bool looks_like_hours = colon_count == 1 && time <= Seconds(72 * 60);
  if (!is_bare_seconds && !looks_like_hours) return;
  Diagnostic& diagnostic = context.report(
      "short_time", option->line,
      fmt("{} is only {}.", format_option(*option), format_approx_duration(time)),
      fmt("If you mean hours, write {}{}.", option->value, colon_count == 0 ? ":00:00" : ":00"));
  if (is_bare_seconds && time < Seconds(60)) diagnostic.severity = Severity::warning;
}

}  // namespace

void check_options(LintContext& context) {
  for (const SubmitOption& option : context.submission.options) check_expansion(context, option);
  if (context.traits.check_values != nullptr) context.traits.check_values(context);
  check_parse_errors(context);
  if (context.traits.check_options != nullptr) context.traits.check_options(context);
  check_repeated_options(context);
  check_time_limit(context);
}

}  // namespace jobfit
