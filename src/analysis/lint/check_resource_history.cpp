// Rules that compare the requested cores and time with those that the job's past runs used.

#include "analysis/lint/script_changes.hpp"
#include "analysis/lint/script_sizing.hpp"
#include "schedulers/resource_syntax.hpp"

namespace jobfit {
namespace {

constexpr int kMinWarningRunCount = 3;

// Timeouts or hangs in at most this share of the runs may have a cause that is already fixed.
constexpr double kMaxRareShare = 0.1;

bool is_memory_history_diagnostic(const Diagnostic& diagnostic) {
  return contains_word(diagnostic.code, "over_requested under_requested");
}

// One edit that turns `script` into `new_script`.
Edit make_script_replacement(std::string_view script, std::string_view new_script) {
  const size_t begin = std::ranges::mismatch(script, new_script).in1 - script.begin();
  script.remove_prefix(begin);
  new_script.remove_prefix(begin);
  while (!script.empty() && new_script.ends_with(script.back())) {
    script.remove_suffix(1);
    new_script.remove_suffix(1);
  }
  return {begin, begin + script.size(), std::string(new_script)};
}

void report_cores(LintContext& context, const ResourceReason& reason, const ScriptChanges& result,
                  const ResourceDemand& demand) {
  const bool is_idle = reason.issue == ResourceIssue::idle_cores;
  const auto lines = std::span(result.changes.directives)
                         .first(result.changes.directives.size() - (result.time_change ? 1 : 0));
  std::string fix = is_idle ? "Ask for fewer cores and lower any count of threads, or use them all."
                            : "Ask for more cores, or start fewer threads.";
  if (result.changes.cores) {
    fix = "Write " + join(std::vector(std::from_range, lines), " and ");
    // A size for each core is right for only one core count, so both rules give the same lines.
    for (Diagnostic& diagnostic : context.diagnostics) {
      if (is_memory_history_diagnostic(diagnostic)) diagnostic.fix = fix;
    }
  }
  Diagnostic& diagnostic =
      context.report(is_idle ? RuleCode("idle_cores") : RuleCode("cpu_overuse"),
                     context.get_cores_line(), reason.text, std::move(fix));
  if ((is_idle ? demand.core_sample_count : demand.core_overuse_count) < kMinWarningRunCount)
    diagnostic.severity = Severity::note;
  if (is_idle && result.changes.cores)
    diagnostic.edits = {make_script_replacement(context.submission.script, result.resized_script)};
}

// The limit is never edited: a longer one may exceed the queue's, and a shorter one may kill.
void report_time(LintContext& context, const ResourceReason& reason, const ScriptChanges& result,
                 const ResourceDemand& demand) {
  const int line = context.get_line(get_resource_syntax(context.submission.scheduler).time_options);
  const auto is_rare = [&](std::int64_t count) {
    return static_cast<double>(count) <=
           static_cast<double>(count + demand.completed_count) * kMaxRareShare;
  };
  if (reason.issue == ResourceIssue::hung) {
    Diagnostic& diagnostic = context.report(
        "hung", line, reason.text, "Find out what it waited for: a longer limit will not help.");
    if (is_rare(demand.hung_count)) diagnostic.severity = Severity::note;
  } else if (result.time_change) {
    const bool is_timeout = reason.issue == ResourceIssue::timeout;
    Diagnostic& diagnostic =
        context.report(is_timeout ? RuleCode("timeout") : RuleCode("unused_time"), line,
                       reason.text, "Write " + result.changes.directives.back());
    if (demand.timeout_count > 0 && is_rare(demand.timeout_count))
      diagnostic.severity = Severity::note;
  }
}

}  // namespace

void check_resource_history(LintContext& context) {
  if (!context.facts.prediction) return;
  const predict::Prediction& prediction = *context.facts.prediction;
  // The memory stays as it is, unless a rule has objected to it or a new core count may change it.
  const bool needs_memory =
      std::ranges::any_of(context.diagnostics, is_memory_history_diagnostic) ||
      context.submission.memory.empty() || context.traits.has_per_slot_limits;
  const auto recommendation = needs_memory && context.get_history() != nullptr
                                  ? recommend_for_submission(context.submission, prediction,
                                                             context.facts.nodes, context.config)
                                  : std::nullopt;
  const ScriptChanges result = recommend_script_changes(
      context, prediction, recommendation ? &recommendation->memory_request : nullptr);
  for (const ResourceReason& reason : result.changes.reasons) {
    const bool is_about_cores = reason.issue <= ResourceIssue::cpu_overuse;
    (is_about_cores ? report_cores : report_time)(context, reason, result,
                                                  prediction.resources.recent_demand);
  }
}

}  // namespace jobfit
