#pragma once

#include <set>

#include "model/lint_rules.hpp"
#include "schedulers/rewrite.hpp"

namespace jobfit {

struct Diagnostic {
  std::string_view code;
  Severity severity{};
  int line = 0;  // 0 if it does not refer to a script line.
  std::string message;
  std::string fix;
  std::vector<Edit> edits;   // The fix, if it can be applied automatically.
  bool rejects_job = false;  // The site rejects the submission.
};

// A lint rule's code. A code that is not in kRules does not compile.
struct RuleCode {
  consteval RuleCode(const char* code) : rule(*find_rule(code)) {}
  const Rule& rule;
};

// Collects the diagnostics of one submission. The interface for scheduler-specific lint rules.
class DiagnosticCollector {
 public:
  explicit DiagnosticCollector(const Submission& parsed_submission)
      : submission(parsed_submission),
        resources(submission.resources),
        syntax(get_syntax(submission.scheduler)),
        lines(split_script_lines(submission.script)) {}

  // The caller may change the result's severity or edits. It is valid until the next report.
  Diagnostic& report(RuleCode code, int line, std::string message, std::string fix);

  // Also marks `line` as invalid, so that later rules can skip it.
  Diagnostic& report_invalid_line(RuleCode code, int line, std::string message, std::string fix);
  // Reports the resource `option` if its key is a likely misspelling of one of `standard_keys`.
  void check_resource_name(const SubmitOption& option,
                           std::span<const std::string_view> standard_keys);
  // Reports each other request or per-process limit whose total differs from that of `reference`.
  void check_totals_agree(const MemoryTerm& reference);
  bool is_invalid_line(int line) const { return invalid_lines_.contains(line); }
  bool has_invalid_line_with(std::string_view substring) const;

  bool has_option(std::string_view key) const {
    return !key.empty() && submission.find_option(key) != nullptr;
  }

  // The line of the first option in `keys` (separated by spaces) that is present, or else of the
  // first directive.
  int get_line(std::string_view keys) const;
  int get_line(const MemoryTerm& term) const { return submission.options[term.option].line; }

  // Whether the job requests no memory, and no error in a directive can explain that.
  bool lacks_memory_request() const;

  // The effective term with that role, or null.
  const MemoryTerm* find_request_term() const;
  const MemoryTerm* find_limit_term() const;

  std::string format_term(const MemoryTerm& term) const;  // "--mem=4G", "mem=4gb"
  std::string format_size(Bytes size) const {
    return jobfit::format_scheduler_size(submission.scheduler, size);
  }
  std::vector<Edit> make_edits(const OptionChange& change) const;
  Edit make_line_edit(int line, std::string text) const;

  const Submission& submission;
  const ResourceRequest& resources;
  const SubmitSyntax& syntax;
  const std::vector<ScriptLine> lines;
  std::vector<Diagnostic> diagnostics;

 private:
  std::set<int> invalid_lines_;
};

// "--mem=4G", "-n 4", "mem=4gb"
std::string format_option(const SubmitOption& option);

}  // namespace jobfit
