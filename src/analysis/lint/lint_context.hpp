#pragma once

// The state that all lint rules share.

#include "analysis/lint/lint.hpp"
#include "analysis/script/programs.hpp"
#include "base/text.hpp"
#include "schedulers/backend.hpp"

namespace jobfit {

// One submission, its parsed script and the diagnostics so far.
class LintContext : public DiagnosticCollector {
 public:
  LintContext(const Submission& input, const LintFacts& lint_facts, const Config& site_config);

  // At many sites, a job that specifies no core count gets all the cores of its nodes.
  bool may_get_whole_nodes() const;

  // Parses `line` as if it were the script's only line.
  Submission parse_line(std::string line) const;

  int get_cores_line() const { return get_line(traits.core_options); }

  // The prediction, if it is based on completed runs of this job name or on a kill whose request
  // the script repeats. Otherwise null.
  const predict::Prediction* get_history() const;
  // The maximum known demand of those runs.
  std::optional<Bytes> get_max_past_demand() const;

  const LintFacts& facts;
  const Config& config;
  const LintTraits& traits;
  const ShellScript shell;
  const NodeSizes nodes;                        // Of the job's queue.
  Parallelism parallelism = Parallelism::none;  // The maximum over all commands.
};

void check_text(LintContext& context);
void check_options(LintContext& context);
void check_memory(LintContext& context);
void check_memory_usage(LintContext& context);
void check_cores(LintContext& context);
void check_resource_history(LintContext& context);
void check_shell_usage(LintContext& context);
void check_node_fit(LintContext& context);

}  // namespace jobfit
