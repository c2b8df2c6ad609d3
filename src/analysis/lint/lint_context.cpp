#include "analysis/lint/lint_context.hpp"

namespace jobfit {

LintContext::LintContext(const Submission& input, const LintFacts& lint_facts,
                         const Config& site_config)
    : DiagnosticCollector(input),
      facts(lint_facts),
      config(site_config),
      traits(get_backend(submission.scheduler).lint),
      shell(parse_shell(
          std::string_view(submission.script).substr(lines.empty() ? 0 : lines[0].begin))),
      nodes(lint_facts.nodes.filter_by_queue(resources.queue)) {
  for (const ShellCommand& command : shell.commands)
    parallelism = std::max(parallelism, classify_parallelism(command));
  if (std::ranges::any_of(shell.assignments, contains_launcher, &ShellAssignment::value))
    parallelism = Parallelism::multi_host;
  if (!shell.is_shell) parallelism = Parallelism::unknown;
}

bool LintContext::may_get_whole_nodes() const {
  return (resources.gpus > 0 && resources.cores == 1) ||
         (traits.may_get_whole_nodes != nullptr &&
          traits.may_get_whole_nodes(submission, parallelism == Parallelism::multi_host));
}

Submission LintContext::parse_line(std::string line) const {
  return parse_submission(
      {submission.scheduler, std::move(line)},
      [](const char*) { return std::optional<std::string>(); }, config);
}

const predict::Prediction* LintContext::get_history() const {
  if (!facts.prediction) return nullptr;
  const predict::Prediction& prediction = *facts.prediction;
  const bool has_completed_runs = prediction.basis >= predict::Basis::similar_jobs &&
                                  prediction.recent_runs.has_same_name &&
                                  prediction.recent_runs.completed_count > 0;
  return has_completed_runs || prediction.repeats_kill ? &prediction : nullptr;
}

std::optional<Bytes> LintContext::get_max_past_demand() const {
  const predict::Prediction* history = get_history();
  if (history == nullptr) return std::nullopt;
  const Bytes killed_at = history->repeats_kill
                              ? resources.request.value_or(Bytes()) * history->allocation_ratio
                              : Bytes();
  return std::max(history->recent_runs.max_required, killed_at);
}

}  // namespace jobfit
