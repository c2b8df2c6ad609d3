#include "schedulers/diagnostics.hpp"

#include "base/text.hpp"
#include "schedulers/option_parser.hpp"

namespace jobfit {
namespace {

const MemoryTerm* find_first_term(const Submission& submission,
                                  bool (MemoryTerm::*has_role)() const) {
  const auto term = std::ranges::find_if(submission.memory, has_role);
  return term == submission.memory.end() ? nullptr : &*term;
}

}  // namespace

Diagnostic& DiagnosticCollector::report(RuleCode code, int line, std::string message,
                                        std::string fix) {
  return diagnostics.emplace_back(code.rule.code, code.rule.severity,
                                  submission.is_command ? 0 : line, std::move(message),
                                  std::move(fix));
}

Diagnostic& DiagnosticCollector::report_invalid_line(RuleCode code, int line, std::string message,
                                                     std::string fix) {
  if (line > 0) invalid_lines_.insert(line);
  return report(code, line, std::move(message), std::move(fix));
}

void DiagnosticCollector::check_resource_name(const SubmitOption& option,
                                              std::span<const std::string_view> standard_keys) {
  constexpr std::string_view kCommonSiteResources =
      "ngpus nmics mcpus s_vmem m_mem_free mfree h_mem h_pmem ram_free tmp_free";
  const std::string key = to_lower(option.key);
  if (key.starts_with('-') || is_invalid_line(option.line) ||
      contains_word(key, kCommonSiteResources))
    return;
  std::string_view suggestion = find_closest_match(key, standard_keys);
  for (std::string_view correction : split_words(syntax.corrections)) {
    if (consume_until(correction, '=') == key) suggestion = correction;
  }
  if (suggestion.empty() || suggestion == key) return;
  report_invalid_line(
      "unknown_resource", option.line,
      fmt("{} has no standard resource {}.", get_display_name(submission.scheduler), option.key),
      fmt("Write {}.", suggestion));
}

void DiagnosticCollector::check_totals_agree(const MemoryTerm& reference) {
  for (const MemoryTerm& term : submission.memory) {
    const bool limits_each_process = term.scope == RequestScope::core && !term.limits_address_space;
    if ((!term.is_request() && !limits_each_process) || term.option == reference.option ||
        std::abs(term.total() / std::max(reference.total(), kByte) - 1) <= 0.1) {
      continue;
    }
    Diagnostic& diagnostic =
        report("conflicting_memory", std::max(get_line(term), get_line(reference)),
               fmt("{} and {} disagree: they come to {} and {}.", format_term(reference),
                   format_term(term), reference.total(), term.total()),
               "Keep one of them.");
    // Equal sizes deliberately let one process use all of the job's memory.
    if (term.size == reference.size) diagnostic.severity = Severity::note;
  }
}

bool DiagnosticCollector::has_invalid_line_with(std::string_view substring) const {
  return std::ranges::any_of(invalid_lines_,
                             [&](int line) { return lines[line - 1].text.contains(substring); });
}

int DiagnosticCollector::get_line(std::string_view keys) const {
  for (const std::string_view key : split_words(keys)) {
    if (const SubmitOption* option = submission.find_option(key)) return option->line;
  }
  const int first_line = submission.options.empty() ? 0 : submission.options.front().line;
  return first_line > 0 || lines.empty() ? first_line : 1;
}

const MemoryTerm* DiagnosticCollector::find_request_term() const {
  return find_first_term(submission, &MemoryTerm::is_request);
}
const MemoryTerm* DiagnosticCollector::find_limit_term() const {
  return find_first_term(submission, &MemoryTerm::is_limit);
}

bool DiagnosticCollector::lacks_memory_request() const {
  return find_request_term() == nullptr && !has_invalid_line_with("mem") &&
         (submission.errors.empty() || submission.errors.back().line != 0);
}

std::string DiagnosticCollector::format_term(const MemoryTerm& term) const {
  const SubmitOption& option = submission.options[term.option];
  if (term.offset == 0) return format_option(option);
  return fmt("{}={}", option.key == "-L" ? "memory" : "mem", term.text);
}

std::vector<Edit> DiagnosticCollector::make_edits(const OptionChange& change) const {
  return make_script_edits(submission, std::span(&change, 1));
}

Edit DiagnosticCollector::make_line_edit(int line, std::string text) const {
  const ScriptLine& original_line = lines[line - 1];
  return {original_line.begin, original_line.begin + original_line.text.size(), std::move(text)};
}

std::string format_option(const SubmitOption& option) {
  const bool is_short = option.key.starts_with('-') && !option.key.starts_with("--");
  return fmt("{}{}{}", option.key, is_short ? " " : "=", option.value);
}

}  // namespace jobfit
