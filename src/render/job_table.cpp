#include "render/job_table.hpp"

#include <cmath>

#include "analysis/usage/resource_usage.hpp"
#include "analysis/verdict/classification.hpp"
#include "base/text.hpp"
#include "model/job_id.hpp"
#include "model/usage.hpp"
#include "render/job_columns.hpp"
#include "render/resource_text.hpp"

namespace jobfit {
namespace {

using AttemptRef = const LoadedAttempt&;

Cell make_ratio_cell(std::optional<double> value, TextStyle style = TextStyle::plain) {
  return value ? Cell(Ratio{std::round(*value * 1e4) / 1e4}, style) : Cell();
}

struct TerminalColumn {
  const char* title;
  Cell (*make_cell)(AttemptRef attempt);
};

struct PeakMarker {
  char symbol;
  const char* description;
};

constexpr auto kPeakMarkers = std::to_array<PeakMarker>({
    {'*', "measured by jobfit"},
    {'+', "a lower bound"},
    {'v', "address space, not memory"},
});

bool is_killed(AttemptRef attempt) {
  return was_killed_for_memory(attempt,
                               classify_termination(make_termination_context(attempt)).verdict);
}

ResourceIssues find_issues(AttemptRef attempt) {
  const TerminationContext context = make_termination_context(attempt);
  return assess_resources(context, classify_termination(context).verdict).issues;
}

std::string get_peak_markers(AttemptRef attempt) {
  const auto peak = select_peak(attempt.job);
  if (!peak) return {};
  std::string markers =
      peak->source == UsageSource::measured ? "*" : (is_peak_address_space(attempt.job) ? "v" : "");
  // State::failed alone gets no marker, since most such jobs fail immediately.
  const bool was_stopped = attempt.job.state > State::failed || is_killed(attempt);
  if (peak->bound == Bound::lower || was_stopped) markers += '+';
  return markers;
}

Cell make_job_id_cell(AttemptRef attempt) {
  const std::string& file = attempt.origin.file;
  return attempt.job.id.empty()
             ? make_text_cell(truncate_text(sanitize_text(file.substr(file.rfind('/') + 1)), 24))
             : make_text_cell(strip_server_suffix(attempt.job.id));
}

Cell make_state_cell(AttemptRef attempt) {
  using enum TextStyle;
  constexpr std::array kLabels{"pending", "running", "done",     "failed",
                               "memory",  "timeout", "cancelled"};
  constexpr std::array kStyles{dim, plain, success, warning, error, warning, dim};
  if (!attempt.job.state) return {};
  const auto index = std::to_underlying(*attempt.job.state);
  if (attempt.job.state != State::out_of_memory && is_killed(attempt)) {
    return {std::string("memory?"), error};
  }
  if (attempt.job.state == State::timeout && find_issues(attempt).contains(ResourceIssue::hung))
    return {std::string("hung?"), warning};
  if (attempt.job.state == State::failed) {
    const Verdict verdict = classify_termination(make_termination_context(attempt)).verdict;
    if (verdict == Verdict::cancelled) return {std::string("cancelled?"), dim};
    if (verdict == Verdict::time_limit) return {std::string("timeout?"), warning};
  }
  return {std::string(kLabels[index]), kStyles[index]};
}

Cell make_efficiency_cell(std::optional<double> value) {
  return make_ratio_cell(value, value > 1.05
                                    ? TextStyle::error
                                    : (value < 0.5 ? TextStyle::warning : TextStyle::plain));
}

constexpr auto kTerminalColumns = std::to_array<TerminalColumn>({
    {"JOB", make_job_id_cell},
    {"NAME", [](AttemptRef attempt) { return make_text_cell(attempt.job.name); }},
    {"STATE", make_state_cell},
    {"REQUEST", [](AttemptRef attempt) { return Cell(attempt.job.memory.request); }},
    {"PEAK", [](AttemptRef attempt) { return Cell(select_peak_bytes(attempt.job)); }},
    {" ", [](AttemptRef attempt) { return Cell(get_peak_markers(attempt), TextStyle::dim); }},
    {"MEM",
     [](AttemptRef attempt) {
       return make_efficiency_cell(compute_memory_efficiency(attempt.job));
     }},
    {"CPU",
     [](AttemptRef attempt) { return make_efficiency_cell(compute_cpu_efficiency(attempt.job)); }},
    {"TIME", [](AttemptRef attempt) { return Cell(attempt.job.elapsed); }},
});

std::vector<Column> make_columns(Format format) {
  std::vector<Column> columns;
  if (format == Format::terminal) {
    for (const TerminalColumn& column : kTerminalColumns)
      columns.push_back({column.title, column.title});
  } else {
    for (const std::string_view key : get_job_column_keys())
      columns.push_back({std::string(key), std::string(key)});
    columns.push_back({"resource_issues", "resource_issues"});
  }
  return columns;
}

}  // namespace

JobTable::JobTable(Format format) : format_(format), table_(make_columns(format), format) {}

void JobTable::add_row(const LoadedAttempt& attempt) {
  ++row_count_;
  const ResourceIssues issues = find_issues(attempt);
  if (format_ != Format::terminal) {
    std::vector<Cell> cells = make_job_cells(attempt);
    cells.push_back(make_text_cell(format_issue_codes(issues)));
    table_.add_row(std::move(cells));
    return;
  }
  for (const ResourceIssueFormat& format : kResourceIssueFormats)
    issue_counts_[std::to_underlying(format.issue)] += issues.contains(format.issue) ? 1 : 0;
  std::vector<Cell> row;
  row.reserve(kTerminalColumns.size());
  for (const TerminalColumn& column : kTerminalColumns) row.push_back(column.make_cell(attempt));
  table_.add_row(std::move(row));
  used_markers_.insert_range(get_peak_markers(attempt));
}

void JobTable::finish() {
  if (row_count_ > 0 || format_ != Format::terminal) table_.finish();
  std::vector<std::string> legend;
  for (const auto& [symbol, description] : kPeakMarkers) {
    if (used_markers_.contains(symbol)) legend.push_back(fmt("{} {}", symbol, description));
  }
  if (!legend.empty())
    get_stdout().print_line(get_stdout().colorize(TextStyle::dim, join(legend, "   ")));
  std::vector<std::string> sentences;
  for (const ResourceIssueFormat& format : kResourceIssueFormats) {
    if (const std::int64_t count = issue_counts_[std::to_underlying(format.issue)]; count > 0)
      sentences.push_back(describe_issue_count(format, count) + '.');
  }
  if (!sentences.empty())
    get_stdout().print(get_stdout().colorize(TextStyle::dim, wrap_text(join(sentences, " "))));
}

}  // namespace jobfit
