#include "schedulers/submission.hpp"

#include <ranges>

#include "base/string_scanning.hpp"
#include "base/text.hpp"
#include "schedulers/backend.hpp"
#include "schedulers/option_parser.hpp"
#include "schedulers/script.hpp"

namespace jobfit {
namespace {

// Splits the script from `begin` up to `end` at spaces outside quotes, and stops at a comment.
void tokenize_range(Submission& submission, int line, size_t begin, size_t end,
                    std::vector<OptionToken>& tokens) {
  const bool has_comments_in_tokens = get_syntax(submission.scheduler).has_comments_in_tokens;
  char quote = 0;
  bool in_token = false;
  for (size_t offset = begin; offset < end; ++offset) {
    const char c = submission.script[offset];
    if (quote == 0 && c == '#' && (has_comments_in_tokens || !in_token)) break;
    if (c == '\\' && submission.script[offset + 1] != '\r' &&
        submission.script[offset + 1] != '\n' && offset + 1 < end) {
      ++offset;
    } else if (c == '\\') {
      while (offset + 1 < end && submission.script[offset] != '\n') ++offset;  // A continued line.
      continue;
    } else if (quote == 0 && is_space(c)) {
      in_token = false;
      continue;
    }
    if (!std::exchange(in_token, true)) tokens.push_back({.line = line});
    if (c == quote || (quote == 0 && (c == '"' || c == '\''))) {
      quote = quote == 0 ? c : '\0';
    } else {
      tokens.back().text += submission.script[offset];
      tokens.back().offsets.push_back(offset);
    }
  }
  if (quote != 0)
    submission.errors.push_back(
        {ParseError::Kind::unterminated_quote, line, std::string(1, quote)});
}

// Returns the prefix of a line such as "# BSUB -n 4", or empty if `text` is not such a line.
std::string_view find_spaced_prefix(std::string_view text, const SubmitSyntax& syntax) {
  std::string_view rest = text;
  const bool is_directive = consume_word(rest) == "#" &&
                            consume_word(rest) == syntax.prefix.substr(1) &&
                            trim(rest).starts_with('-');
  return text.substr(0, is_directive ? text.size() - rest.size() : 0);
}

// Users also disable a directive with a space after "#", so such lines count only if the script's
// first directive has that form.
bool uses_spaced_directives(const SubmitSyntax& syntax, std::span<const ScriptLine> lines) {
  if (!syntax.allows_space_after_hash) return false;
  for (const ScriptLine& line : lines) {
    if (trim(line.text).starts_with(syntax.prefix)) return false;
    if (!find_spaced_prefix(line.text, syntax).empty()) return true;
  }
  return false;
}

std::vector<OptionToken> tokenize_directives(Submission& submission) {
  const SubmitSyntax& syntax = get_syntax(submission.scheduler);
  const std::vector<ScriptLine> lines = split_script_lines(submission.script);
  const bool is_spaced = uses_spaced_directives(syntax, lines);
  std::vector<OptionToken> tokens;
  bool accepts_directives = !submission.is_command;
  for (auto line = lines.begin(); line != lines.end(); ++line) {
    const std::string_view trimmed = trim(line->text);
    const std::string_view text = syntax.allows_indent ? trimmed : line->text;
    const std::string_view prefix = is_spaced && !find_spaced_prefix(text, syntax).empty()
                                        ? find_spaced_prefix(text, syntax)
                                        : syntax.prefix;
    if (line->number == 1 &&
        (trimmed.starts_with("#!") || (trimmed == ":" && syntax.allows_colon_shebang))) {
      submission.directives_end = line->next_begin;
    } else if (text.starts_with(prefix) && accepts_directives) {
      // Heterogeneous components are separate requests. Only the first is parsed.
      if (contains_word(to_lower(get_first_word(text.substr(prefix.size()))),
                        syntax.component_separators)) {
        accepts_directives = false;
        submission.resources.is_heterogeneous = true;
        continue;
      }
      const int line_number = line->number;
      const size_t begin = text.data() - submission.script.data() + prefix.size();
      while (syntax.allows_continuation && line->text.ends_with('\\') && line + 1 != lines.end())
        ++line;
      tokenize_range(submission, line_number, begin, line->begin + line->text.size(), tokens);
      if (submission.first_command_line == 0) submission.directives_end = line->next_begin;
    } else if (!trimmed.empty() && trimmed.front() != '#' && submission.first_command_line == 0) {
      submission.first_command_line = line->number;
      if (syntax.stops_at_command) break;
    }
  }
  return tokens;
}

void append_parsed_options(ParsedOptions parsed, Submission& submission) {
  std::ranges::move(parsed.options, std::back_inserter(submission.options));
  std::ranges::move(parsed.errors, std::back_inserter(submission.errors));
}

void add_environment_options(const SubmitSyntax& syntax, const Environment& environment,
                             Submission& submission) {
  for (std::string_view key : split_words(syntax.variables)) {
    const std::string name(consume_until(key, '='));
    if (auto value = environment(name.c_str())) {
      submission.options.push_back(
          {std::string(key), std::move(*value), OptionSource::environment});
    }
  }
}

// Sums the terms of one option, such as the chunks of a select statement. If several options have
// the role, only the first in `submission.memory` counts, unless they are additive.
std::optional<Bytes> compute_total(const Submission& submission,
                                   bool (MemoryTerm::*has_role)() const) {
  const auto first = std::ranges::find_if(submission.memory, has_role);
  if (first == submission.memory.end()) return std::nullopt;
  const std::string_view additive_option = get_syntax(submission.scheduler).additive_option;
  Bytes total;
  for (const MemoryTerm& term : submission.memory) {
    const bool is_additive = submission.options[term.option].key == additive_option;
    if ((term.option == first->option || is_additive) && (term.*has_role)()) {
      total = std::min(total + term.total(), kTiB * kMiB.count());
    }
  }
  return total > Bytes() ? std::optional(total) : std::nullopt;
}

void set_memory_totals(Submission& submission) {
  ResourceRequest& resources = submission.resources;
  resources.request = compute_total(submission, &MemoryTerm::is_request);
  resources.limit = compute_total(submission, &MemoryTerm::is_limit);
  if (!resources.request) return;
  const size_t option_index =
      std::ranges::find_if(submission.memory, &MemoryTerm::is_request)->option;
  for (const MemoryTerm& term : submission.memory) {
    if (term.option != option_index) continue;
    const Bytes host_share = term.scope == RequestScope::host && resources.nodes > 1
                                 ? term.size
                                 : *resources.request * resources.host_cores / resources.cores;
    resources.host_request = std::max(resources.host_request, std::optional(host_share));
  }
}

}  // namespace

const SubmitOption* Submission::find_option(std::string_view key) const {
  const auto option = std::ranges::find(options | std::views::reverse, key, &SubmitOption::key);
  return option == options.rend() ? nullptr : &*option;
}

std::string_view Submission::get_value(std::string_view key) const {
  const SubmitOption* option = find_option(key);
  return option == nullptr ? std::string_view() : option->value;
}

Submission parse_submission(SubmitInput input, const Environment& environment,
                            const Config& config) {
  Submission submission{std::move(input)};
  const SubmitSyntax& syntax = get_syntax(submission.scheduler);
  append_parsed_options(
      parse_options(tokenize_directives(submission), OptionSource::script, syntax), submission);
  add_environment_options(syntax, environment, submission);
  append_parsed_options(
      parse_options(tokenize_arguments(submission.arguments), OptionSource::command_line, syntax),
      submission);

  OptionInterpreter interpreter(submission, environment, config);
  syntax.interpret_options(interpreter);
  set_memory_totals(submission);
  submission.resources.may_get_more_cores |= submission.resources.is_heterogeneous;
  if (submission.resources.name.empty() && !syntax.stdin_job_name.empty()) {
    submission.resources.name = Path(submission.file).filename();
  }
  return submission;
}

JobAttempt make_job_attempt(const Submission& submission) {
  const ResourceRequest& resources = submission.resources;
  JobAttempt job{.scheduler = submission.scheduler,
                 .name = resources.name,
                 .account = resources.account,
                 .queue = resources.queue,
                 .wall_time = {.limit = resources.time_limit},
                 .cores = {.original_request = resources.cores, .request = resources.cores},
                 .nodes = resources.nodes,
                 .memory = {.request = resources.request ? resources.request : resources.limit,
                            .limit = resources.limit}};
  if (resources.gpus > 0) job.gpus.request = resources.gpus;
  const SubmitSyntax& syntax = get_syntax(submission.scheduler);
  if (job.name.empty())
    job.name = submission.is_command ? syntax.command_job_name : syntax.stdin_job_name;
  return job;
}

bool requests_memory_per_core(const Submission& submission) {
  const auto term = std::ranges::find_if(submission.memory, &MemoryTerm::is_request);
  return term != submission.memory.end() && term->scope == RequestScope::core;
}

std::optional<Scheduler> detect_script_scheduler(std::string_view script,
                                                 std::optional<Scheduler> local) {
  const std::vector<ScriptLine> lines = split_script_lines(script);
  std::optional<Scheduler> best;
  std::pair<bool, int> best_score;
  for (const SchedulerBackend* backend : get_backends()) {
    const Scheduler scheduler = backend->scheduler;
    const SubmitSyntax& syntax = backend->syntax;
    const std::string_view prefix = syntax.prefix;
    std::string directives;
    int directive_count = 0;
    for (const ScriptLine& line : lines) {
      const std::string_view text = trim(line.text);
      if (!text.starts_with(prefix)) {
        // Without a valid directive, a line such as "# sbatch --mem=4G" identifies the scheduler.
        std::string_view rest = text.substr(text.starts_with('#') ? 1 : text.size());
        const bool is_near_match = equal_ignoring_case(consume_word(rest), prefix.substr(1));
        if (is_near_match && trim(rest).starts_with('-') && !best) best = scheduler;
        continue;
      }
      if (syntax.has_ambiguous_prefix && !trim(text.substr(prefix.size())).starts_with('-'))
        continue;
      directives += text;
      ++directive_count;
    }
    // If a script has directives for several schedulers, the local scheduler has priority.
    const std::pair score(local && get_syntax(*local).prefix == prefix, directive_count);
    if (directive_count == 0 || score <= best_score) continue;
    if (syntax.matches_directives != nullptr && !syntax.matches_directives(directives, local))
      continue;
    best = scheduler;
    best_score = score;
  }
  return best;
}

}  // namespace jobfit
