#include "render/report_failures.hpp"

#include "base/text.hpp"
#include "model/usage.hpp"
#include "render/explanation_text.hpp"
#include "render/page.hpp"
#include "render/resource_text.hpp"

namespace jobfit {
namespace {

// In the order of make_failure_cells.
constexpr auto kKeys = std::to_array<std::string_view>(
    {"job_id", "name", "user", "cluster", "start_time", "end_time", "verdict", "summary",
     "failures", "completed_later", "requested_bytes", "peak_bytes", "suggested_bytes",
     "nodes_that_fit", "advice", "directives"});

std::vector<Cell> make_failure_cells(const ExplainedFailure& failure) {
  const JobAttempt& job = failure.group.latest.job;
  const Explanation& explanation = failure.explanation;
  const auto& memory = explanation.recommendation;
  return {make_text_cell(job.id),
          make_text_cell(job.name),
          make_text_cell(job.user),
          make_text_cell(job.cluster),
          job.start,
          job.end,
          make_text_cell(get_enum_name(explanation.verdict)),
          make_text_cell(explanation.headline),
          failure.group.attempt_count,
          failure.group.has_later_success,
          job.memory.request,
          select_peak_bytes(job),
          memory ? Cell(memory->memory_request.request) : Cell(),
          memory ? Cell(memory->fitting_node_count) : Cell(),
          make_text_cell(join(list_advice_paragraphs(job, explanation), "\n")),
          make_text_cell(join(explanation.changes.directives, "\n"))};
}

std::string describe_group(const FailureGroup& group) {
  const JobAttempt& job = group.latest.job;
  std::vector<std::string> sentences;
  if (job.end) sentences.push_back(fmt("It ended at {}.", format_local_time(*job.end)));
  if (group.attempt_count > 1) {
    sentences.push_back(fmt("{} of this name ended the same way.",
                            format_count(group.attempt_count - 1, "earlier run")));
  }
  if (group.has_later_success) sentences.emplace_back("A later run completed.");
  return join(sentences, " ");
}

std::string format_failure(const Stream& stream, const ExplainedFailure& failure) {
  const Explanation& explanation = failure.explanation;
  std::string text = stream.colorize(TextStyle::bold, wrap_text(explanation.headline));
  if (const std::string description = describe_group(failure.group); !description.empty())
    text += stream.colorize(TextStyle::dim, wrap_text(description, "  "));
  for (const std::string& paragraph : list_advice_paragraphs(failure.group.latest.job, explanation))
    text += wrap_text(paragraph, "  ");
  return text +
         format_directive_block(stream, explanation.changes.directives, TextStyle::bold, "    ");
}

}  // namespace

std::string serialize_failures(std::span<const ExplainedFailure> failures) {
  return serialize_cell_rows(
      kKeys, std::vector(std::from_range, failures | std::views::transform(make_failure_cells)));
}

void print_failures(std::span<const ExplainedFailure> failures, Format format) {
  if (format == Format::terminal) {
    std::vector<std::string> blocks;
    for (const ExplainedFailure& failure : failures)
      blocks.push_back(format_failure(get_stdout(), failure));
    get_stdout().print(join(blocks, "\n"));
    return;
  }
  std::vector<Column> columns;
  columns.reserve(kKeys.size());
  for (const std::string_view key : kKeys) columns.push_back({std::string(key), ""});
  Table table(std::move(columns), format);
  for (const ExplainedFailure& failure : failures) table.add_row(make_failure_cells(failure));
  table.finish();
}

}  // namespace jobfit
