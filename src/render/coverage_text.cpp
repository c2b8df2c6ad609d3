#include "render/coverage_text.hpp"

#include "render/terminal.hpp"

namespace jobfit {
namespace {

std::string_view describe_gap(CoverageGap gap) {
  switch (gap) {
    case CoverageGap::remote_tasks:
      return "Some tasks left no measurement. Every node needs access to jobfit and to its store.";
    case CoverageGap::unmeasured_launcher:
      return "A launcher such as srun or ssh started tasks that were not measured. Put `jobfit run "
             "--` between its options and the program.";
    case CoverageGap::running_orphan:
      return "A background process was still running at the end. Add `wait` after it.";
    case CoverageGap::pipeline_stage:
      return "Use jobfit run -- bash -c 'A | B' to measure the pipeline's other stages.";
    case CoverageGap::job_script:
      return "Other commands were not measured. Put eval \"$(jobfit measure)\" above the script's "
             "first command.";
    case CoverageGap::missed_processes:
      return "Some processes could not be observed.";
  }
  std::unreachable();
}

}  // namespace

std::string format_coverage_gaps(const Measurement& measurement) {
  std::string text;
  const bool is_in_script =
      std::ranges::contains(measurement.coverage_gaps, CoverageGap::job_script);
  for (const CoverageGap gap : measurement.coverage_gaps) {
    if (gap != CoverageGap::pipeline_stage || !is_in_script)
      text += wrap_text(describe_gap(gap), "  ");
  }
  return text;
}

}  // namespace jobfit
