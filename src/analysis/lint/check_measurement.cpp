// Rules about how much of the script jobfit measures.

#include "analysis/lint/check_measurement.hpp"

#include "analysis/script/script_coverage.hpp"
#include "base/string_scanning.hpp"

namespace jobfit {

void check_measurement(LintContext& context) {
  const ScriptCoverage coverage = analyze_script_coverage(context.shell);
  if (coverage.unmeasured.empty()) return;
  const ShellCommand& command = coverage.unmeasured.front();
  const std::string message = fmt("{} is not measured, so the job's peak is only a lower bound.",
                                  get_unwrapped_program(command));
  if (coverage.measure_line) {
    context.report("misplaced_measure_line", command.line(), message,
                   fmt("Move line {} above the first command.", *coverage.measure_line));
  } else if (!coverage.wrapped.empty()) {
    const std::string_view first_line = get_text_before(context.submission.script, "\n");
    context.report("partly_measured", command.line(), message,
                   fmt("Put {} above the script's first command.",
                       format_measure_line(first_line, "jobfit measure")));
  }
}

}  // namespace jobfit
