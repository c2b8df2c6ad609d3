#include "analysis/lint/lint.hpp"

#include "analysis/lint/check_measurement.hpp"
#include "analysis/lint/fix_preconditions.hpp"

namespace jobfit {
namespace {

// One fix can uncover another, as when a directive with a long dash is also late.
constexpr int kMaxFixRoundCount = 2 * kRules.size();

// `list` may identify a rule by its code or by its severity.
bool lists_rule(const Config::List& list, const Diagnostic& diagnostic) {
  return std::ranges::contains(list, diagnostic.code) ||
         std::ranges::contains(list, get_enum_name(diagnostic.severity));
}

// Each code in a "# jobfit disable=a,b" comment, with its line number; 0 for a whole-line comment.
std::set<std::pair<int, std::string_view>> find_suppressions(const LintContext& context) {
  std::set<std::pair<int, std::string_view>> suppressions;
  for (const auto& [line, comment] : context.shell.comments) {
    const size_t offset = comment.rfind('#');
    std::string_view rest = comment.substr(offset + 1);
    if (!contains_word(consume_word(rest), "jobfit jobfit:") ||
        trim(consume_until(rest, '=')) != "disable") {
      continue;
    }
    const bool is_whole_line = offset == 0 && trim(context.lines[line - 1].text).starts_with('#');
    for (const std::string_view code : split(rest, ',')) {
      suppressions.emplace(is_whole_line ? 0 : line, get_leading_identifier(trim(code)));
    }
  }
  return suppressions;
}

}  // namespace

std::vector<Diagnostic> lint_submission(const Submission& submission, const LintFacts& facts,
                                        const Config& config) {
  LintContext context(submission, facts, config);
  check_text(context);
  check_options(context);
  // The resource request is unknown while an option has an invalid value.
  const bool has_valid_values =
      !std::ranges::contains(submission.errors, ParseError::Kind::invalid_value, &ParseError::kind);
  check_memory(context);
  if (has_valid_values) {
    check_memory_usage(context);
    check_resource_history(context);
    check_cores(context);
    check_shell_usage(context);
    check_measurement(context);
    check_node_fit(context);
  }

  const Config::List ignored = config.get_list("lint.ignore");
  const Config::List refused = config.get_list("lint.refuse");
  const auto suppressions = find_suppressions(context);
  for (Diagnostic& diagnostic : context.diagnostics) {
    // A note never rejects a job, even if its rule does so at a higher severity.
    diagnostic.rejects_job =
        lists_rule(refused, diagnostic) &&
        diagnostic.severity >= std::min(find_rule(diagnostic.code)->severity, Severity::warning);
    if (diagnostic.severity == Severity::note) diagnostic.edits.clear();
  }
  std::erase_if(context.diagnostics, [&](const Diagnostic& diagnostic) {
    if (std::ranges::contains(refused, diagnostic.code) && diagnostic.rejects_job) return false;
    return lists_rule(ignored, diagnostic) ||
           (!diagnostic.rejects_job && (suppressions.contains({0, diagnostic.code}) ||
                                        suppressions.contains({diagnostic.line, diagnostic.code})));
  });
  remove_conflicting_edits(context);
  std::ranges::stable_sort(context.diagnostics, {}, &Diagnostic::line);
  return std::move(context.diagnostics);
}

Result<> check_lint_settings(const Config& config) {
  for (const std::string_view key : {"lint.ignore", "lint.refuse"}) {
    for (const std::string& code : config.get_list(key)) {
      if (find_rule(code) == nullptr && !parse_enum_name<Severity>(code)) {
        return make_error("{} names '{}', which is not a rule: see 'jobfit lint --rules'", key,
                          code);
      }
    }
  }
  return {};
}

FixedScript fix_script(const Submission& submission, const LintFacts& facts,
                       const Environment& environment, const Config& config) {
  Submission current = submission;
  std::vector<std::string> codes;
  for (int round = 0; round < kMaxFixRoundCount; ++round) {
    // Fixing a directive may change the resource request. So each round applies the edits of one
    // rule, in the order of kRules, and no two edits overlap.
    std::vector<Diagnostic> diagnostics = lint_submission(current, facts, config);
    std::erase_if(diagnostics,
                  [](const Diagnostic& diagnostic) { return diagnostic.edits.empty(); });
    if (diagnostics.empty()) break;
    const auto get_rule_order = [](const Diagnostic& diagnostic) {
      return find_rule(diagnostic.code);
    };
    const std::string_view first_code =
        std::ranges::min_element(diagnostics, {}, get_rule_order)->code;
    if (!std::ranges::contains(codes, first_code)) codes.emplace_back(first_code);
    std::vector<Edit> edits;
    for (Diagnostic& diagnostic : diagnostics) {
      if (diagnostic.code == first_code)
        std::ranges::move(diagnostic.edits, std::back_inserter(edits));
    }
    SubmitInput next = current;
    next.script = apply_edits(current.script, std::move(edits));
    current = parse_submission(std::move(next), environment, config);
  }
  return {current.script, std::move(codes)};
}

}  // namespace jobfit
