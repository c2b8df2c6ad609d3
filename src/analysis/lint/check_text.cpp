// Rules about which lines the scheduler reads as directives at all.

#include "analysis/lint/fix_preconditions.hpp"
#include "schedulers/option_parser.hpp"

namespace jobfit {
namespace {

constexpr auto kTypographicReplacements =
    std::to_array<std::pair<std::string_view, std::string_view>>({
        {"\u2010", "-"},
        {"\u2011", "-"},
        {"\u2012", "-"},
        {"\u2013", "-"},
        {"\u2014", "-"},
        {"\u2212", "-"},
        {"\u2018", "'"},
        {"\u2019", "'"},
        {"\u201C", "\""},
        {"\u201D", "\""},
        {"\u00A0", " "},
        {"\u202F", " "},
        {"\u200B", ""},
    });

const auto* match_typographic(std::string_view text) {
  const auto* const entry = std::ranges::find_if(
      kTypographicReplacements, [&](const auto& pair) { return text.starts_with(pair.first); });
  return entry == kTypographicReplacements.end() ? nullptr : entry;
}

// Whether a dash that follows `start` is part of an option's name rather than its value.
bool ends_in_option_name(std::string_view start, std::string_view prefix) {
  const std::string_view word = start.substr(start.find_last_of(" \t") + 1);
  return word.empty() || word == "-" || word == prefix ||
         (word.starts_with("--") && !word.contains('='));
}

// Whether the typographic form of `ascii`, after the text `start`, is directive syntax and not
// data.
bool is_directive_syntax(std::string_view ascii, std::string_view start, std::string_view prefix) {
  const bool is_in_single_quotes = std::ranges::count(start, '\'') % 2 == 1;
  const bool is_in_quotes = is_in_single_quotes || std::ranges::count(start, '"') % 2 == 1;
  if (ascii == "-") return !is_in_quotes && ends_in_option_name(start, prefix);
  // An apostrophe follows a letter, and closes no quote.
  return ascii != "'" || is_in_single_quotes || start.ends_with('=') || start.ends_with(' ');
}

// Replaces typographic characters with ASCII, except in a comment and inside a value.
std::string replace_typographic(const LintContext& context, std::string_view line) {
  std::string normalized;
  bool is_quoted = false;
  for (bool is_first = true; !line.empty(); is_first = false) {
    if (!is_first && line.starts_with('#') && normalized.contains('#') && !is_quoted) break;
    const auto* const replacement = is_quoted ? nullptr : match_typographic(line);
    if (replacement == nullptr ||
        !is_directive_syntax(replacement->second, normalized, context.syntax.prefix)) {
      if (line.front() == '"') is_quoted = !is_quoted;
      normalized += line.front();
      line.remove_prefix(1);
      continue;
    }
    line.remove_prefix(replacement->first.size());
    normalized += replacement->second;
    // A typographic dash often replaces "--".
    const std::string_view name = get_leading_identifier(line);
    if (replacement->second == "-" && context.traits.has_long_options &&
        normalized.ends_with(" -") && name.size() > 2 && !is_digit(name[1])) {
      normalized += '-';
    }
  }
  return normalized.append(line);
}

void check_encoding(LintContext& context) {
  const std::string& script = context.submission.script;
  if (script.starts_with(kByteOrderMark)) {
    context
        .report("byte_order_mark", 1, "An invisible byte order mark hides the first line.",
                "Save the script as UTF-8 without a byte order mark.")
        .edits = {{0, kByteOrderMark.size(), ""}};
  }
  std::vector<Edit> edits;
  int first_line = 0;
  for (const ScriptLine& line : context.lines) {
    const size_t end = line.begin + line.text.size();
    if (end == script.size() || script[end] != '\r') continue;
    edits.push_back({end, line.next_begin, "\n"});
    if (first_line == 0) first_line = line.number;
  }
  if (context.lines.size() == 1 && context.lines[0].text.contains('\r')) {
    for (size_t offset = 0; (offset = script.find('\r', offset)) != std::string::npos; ++offset) {
      edits.push_back({offset, offset + 1, "\n"});
    }
    first_line = 1;
  }
  if (edits.empty()) return;
  Diagnostic& diagnostic = context.report(
      "crlf", first_line,
      fmt("Lines end in a carriage return, which {}.",
          context.traits.is_strict_about_scripts ? fmt("{} refuses", context.syntax.command)
                                                 : "the shell takes as part of a word"),
      "Save the script with Unix line ends.");
  // In a script that starts with Unix line ends, a here-document's carriage returns may be data.
  if (first_line == 1 || !script.contains("<<")) diagnostic.edits = std::move(edits);
}

void check_shebang(LintContext& context) {
  if (!context.traits.is_strict_about_scripts || context.lines[0].text.starts_with("#!")) return;
  const auto misplaced = std::ranges::find_if(context.lines, [&](const ScriptLine& line) {
    const int command_line_number = context.submission.first_command_line;
    const std::string_view text = trim(line.text);
    return (text.starts_with("#!/") || text.starts_with("#! /")) &&
           (command_line_number == 0 || line.number < command_line_number);
  });
  const bool has_shebang = misplaced != context.lines.end();
  const std::string shebang(has_shebang ? trim(misplaced->text) : "#!/bin/bash");
  Diagnostic& diagnostic = context.report(
      "no_shebang", 1,
      fmt("{} refuses a script that does not start with #!.", context.syntax.command),
      fmt("Make {} the very first line.", shebang));
  if (!has_shebang && may_need_other_interpreter(context)) {
    diagnostic.fix = "Make #! and the path of the script's interpreter the very first line.";
    return;
  }
  diagnostic.edits = {{0, 0, shebang + "\n"}};
  if (has_shebang) diagnostic.edits.push_back({misplaced->begin, misplaced->next_begin, ""});
}

// Whether `rest`, the text after the prefix on an ignored line, is options without errors.
bool is_valid_directive(const LintContext& context, std::string_view rest) {
  if (!trim(rest).starts_with('-')) return false;
  const Submission submission = context.parse_line(fmt("{} {}", context.syntax.prefix, rest));
  return !submission.options.empty() && submission.errors.empty();
}

class LineChecker {
 public:
  explicit LineChecker(LintContext& context)
      : context_(context),
        syntax_(context.syntax),
        setup_end_(find_setup_end(context)),
        has_directives_(std::ranges::contains(context.submission.options, OptionSource::script,
                                              &SubmitOption::source)) {}

  void check_line(const ScriptLine& line) {
    const std::string_view text = trim(line.text);
    const int command_line_number = context_.submission.first_command_line;
    const bool is_in_header = command_line_number == 0 || line.number < command_line_number;
    const bool is_comment = context_.shell.comments.contains(line.number);
    if (!text.starts_with(context_.syntax.prefix)) {
      if (line.number == command_line_number ||
          (is_comment && (is_in_header || !syntax_.stops_at_command))) {
        check_prefix(line, text);
      }
    } else if (!is_comment) {
      if (!is_in_header) check_quoted_directive(line);
    } else if (std::string normalized = replace_typographic(context_, line.text);
               normalized != line.text) {
      report_typographic(line, normalized);
    } else if (!is_in_header && syntax_.stops_at_command) {
      check_late_directive(line, text);
    } else if (!syntax_.allows_indent && !line.text.starts_with('#') &&
               is_valid_directive(context_, text.substr(context_.syntax.prefix.size()))) {
      Diagnostic& diagnostic = context_.report_invalid_line(
          "indented_directive", line.number,
          fmt("{} ignores an indented directive.", get_display_name(context_.submission.scheduler)),
          "Start it in the first column.");
      if (can_activate(line))
        diagnostic.edits = {context_.make_line_edit(line.number, std::string(text))};
    }
  }

 private:
  // A directive's variable is not expanded, so the line would not do what it says.
  bool can_activate(const ScriptLine& line) const {
    const size_t options_offset = line.text.find('-');
    return line.number <= setup_end_ && line.text.find('$', options_offset) == std::string::npos;
  }

  void report_typographic(const ScriptLine& line, const std::string& normalized) {
    Diagnostic& diagnostic =
        context_.report_invalid_line("typographic_character", line.number,
                                     "This directive holds a typographic dash, quote or space.",
                                     fmt("Type it again: {}", normalized));
    // A dash may stand for - or for --, and a quote may lack its pair.
    const auto is_wrong_replacement = [](const ParseError& error) {
      return error.kind == ParseError::Kind::unterminated_quote ||
             (error.kind == ParseError::Kind::unknown_option && error.hint.empty());
    };
    if (std::ranges::any_of(context_.parse_line(normalized).errors, is_wrong_replacement)) {
      diagnostic.fix = "Type it again, with plain dashes, quotes and spaces.";
    } else {
      diagnostic.edits = {context_.make_line_edit(line.number, normalized)};
    }
  }

  void check_late_directive(const ScriptLine& line, std::string_view text) {
    const std::string_view rest = text.substr(context_.syntax.prefix.size());
    if (!trim(rest).starts_with('-')) return;
    const int command_line_number = context_.submission.first_command_line;
    Diagnostic& diagnostic = context_.report_invalid_line(
        "late_directive", line.number,
        fmt("{} ignores this directive: it stopped reading at the command on line {}.",
            get_display_name(context_.submission.scheduler), command_line_number),
        fmt("Move it above line {}.", command_line_number));
    if (!is_valid_directive(context_, rest) || !can_activate(line)) return;
    diagnostic.edits = {make_line_insertion(context_.submission, text),
                        {line.begin, line.next_begin, ""}};
  }

  void check_quoted_directive(const ScriptLine& line) {
    if (syntax_.stops_at_command || !line.text.starts_with(context_.syntax.prefix)) return;
    if (!trim(line.text.substr(context_.syntax.prefix.size())).starts_with('-')) return;
    context_.report_invalid_line(
        "quoted_directive", line.number,
        fmt("{} applies this line to this job too, though it is inside quoted text.",
            get_display_name(context_.submission.scheduler)),
        "Give the inner job its options on its command line.");
  }

  void check_prefix(const ScriptLine& line, std::string_view text) {
    const bool has_hash = text.starts_with('#');
    if (text.starts_with("##") || text.starts_with("#!")) return;  // Disabled on purpose.
    std::string_view rest = text.substr(has_hash ? 1 : 0);
    const bool has_space = has_hash && !rest.empty() && is_space(rest.front());
    const std::string_view word = consume_word(rest);
    const std::string_view name = context_.syntax.prefix.substr(1);
    const bool is_near_prefix =
        equal_ignoring_case(word, name) || word == "$#" ||
        (name.size() > 1 && !find_closest_match(word, std::span(&name, 1)).empty());
    // "# sbatch -n 4 job.sh" and "# qsub -V" are usage comments, and `sbatch` is a command.
    const bool may_be_command = (has_space || !has_hash) && to_lower(word) == word && name != "$";
    if (!is_near_prefix || may_be_command || (word == "$#" && name != "$")) return;
    if (!is_valid_directive(context_, rest)) return;
    const std::string corrected = fmt("{}{}", context_.syntax.prefix, rest);
    if (has_space && has_directives_) {
      context_.report("spaced_directive", line.number,
                      syntax_.allows_space_after_hash
                          ? fmt("{} may read this line in spite of the space after #.",
                                get_display_name(context_.submission.scheduler))
                          : "The space after # makes this line a comment.",
                      fmt("If it should count, write {}{}", corrected,
                          syntax_.allows_space_after_hash ? ". If not, start it with ##." : ""));
      return;
    }
    const std::string message =
        fmt("{} ignores this line, which does not start with {}.",
            get_display_name(context_.submission.scheduler), context_.syntax.prefix);
    Diagnostic& diagnostic = has_space
                                 ? context_.report_invalid_line("spaced_directive", line.number,
                                                                message, "Write " + corrected)
                                 : context_.report_invalid_line("misspelt_directive", line.number,
                                                                message, "Write " + corrected);
    diagnostic.severity = Severity::warning;
    // A space after # is also the usual way to disable a directive.
    if (!has_space && can_activate(line) && (word == "$#" || is_prefix_misspelling(word, name)))
      diagnostic.edits = {context_.make_line_edit(line.number, corrected)};
  }

  LintContext& context_;
  const SubmitSyntax& syntax_;
  int setup_end_;
  bool has_directives_;
};

void check_foreign_directives(LintContext& context) {
  const bool has_native_directives = std::ranges::contains(
      context.submission.options, OptionSource::script, &SubmitOption::source);
  std::set seen_prefixes{context.syntax.prefix};
  for (const SchedulerBackend* backend : get_backends()) {
    const std::string_view prefix = backend->syntax.prefix;
    const auto first = std::ranges::find_if(context.shell.comments, [&](const auto& comment) {
      return comment.second.starts_with(prefix) &&
             trim(comment.second.substr(prefix.size())).starts_with('-');
    });
    if (!seen_prefixes.insert(prefix).second || first == context.shell.comments.end()) continue;
    const bool is_translated = contains_word(prefix, context.traits.translated_prefixes);
    Diagnostic& diagnostic = context.report(
        "foreign_directive", first->first,
        is_translated
            ? fmt("{} translates only some {} options, and drops the rest.", context.syntax.command,
                  prefix)
            : fmt("{} ignores {} lines.", get_display_name(context.submission.scheduler), prefix),
        fmt("Write them as {} lines.", context.syntax.prefix));
    if (!has_native_directives) diagnostic.severity = Severity::warning;
  }
}

void check_command_dashes(LintContext& context) {
  for (const ShellCommand& command : context.shell.commands) {
    if (contains_word(command.get_program(), "echo printf :")) continue;
    for (const ShellWord& word : command.words) {
      const auto* const replacement = match_typographic(word.text);
      if (replacement == nullptr || replacement->second != "-") continue;
      if (get_leading_identifier(std::string_view(word.text).substr(replacement->first.size()))
              .empty())
        continue;
      context
          .report("typographic_character", word.line,
                  fmt("{} starts with a typographic dash, so it is not an option.", word.text),
                  "Type - or -- in its place.")
          .severity = Severity::warning;
    }
  }
}

void check_operands(LintContext& context) {
  const Submission& submission = context.submission;
  if (context.facts.command_has_directives) {
    context.report("script_as_command", 0,
                   fmt("{} runs {} as a command, and ignores its {} lines.", context.syntax.command,
                       submission.operands[0], context.syntax.prefix),
                   fmt("Submit it with {} < {}", context.syntax.command, submission.operands[0]));
  }
  if (submission.is_command || submission.operands.size() < 2) return;
  // The script may have options of the same names, if it reads its arguments at all.
  for (const std::string_view pattern : {"$1", "${1", "$@", "${@", "$*", "getopt"}) {
    if (!context.shell.is_shell || context.shell.code.contains(pattern)) return;
  }
  const ParsedOptions parsed =
      parse_options(tokenize_arguments(std::span(submission.operands).subspan(1)),
                    OptionSource::command_line, get_syntax(submission.scheduler));
  if (parsed.options.empty()) return;
  context.report("option_after_script", 0,
                 fmt("{} follows the script's name, so it goes to the script, which ignores it.",
                     format_option(parsed.options[0])),
                 fmt("Put it before {}.", submission.operands[0]));
}

}  // namespace

void check_text(LintContext& context) {
  check_operands(context);
  check_command_dashes(context);
  if (context.submission.is_command || context.lines.empty()) return;
  check_encoding(context);
  check_shebang(context);
  check_foreign_directives(context);
  LineChecker checker(context);
  for (const ScriptLine& line : context.lines) checker.check_line(line);
}

}  // namespace jobfit
