#include "base/text.hpp"
#include "render/cluster_output.hpp"

namespace jobfit {
namespace {

constexpr size_t kJobMetricsWidth = 51;
constexpr size_t kMaxPrintedNodeCount = 20;

std::string format_age(Instant time, const ClusterReport& report) {
  const Seconds age = std::max<Seconds>(report.time - time, Seconds());
  return age < Seconds(100) ? fmt("{:.0f} s", age.count()) : format_approx_duration(age);
}

std::string format_size(std::optional<Bytes> size) { return size ? to_string(*size) : "-"; }

std::string format_usage_of_count(std::optional<double> usage, std::optional<int> count) {
  return (usage ? fmt("{:.1f}", *usage) : "-") + (count ? fmt(" of {}", *count) : "");
}

std::string describe_sources(const ClusterReport& report) {
  const ClusterTotals& totals = report.view.totals;
  std::vector<std::string> sources;
  if (totals.oldest_agent_time) {
    sources.push_back(fmt("{}, up to {} old", format_count(totals.agent_node_count, "agent"),
                          format_age(*totals.oldest_agent_time, report)));
  }
  if (report.scheduler_time) {
    sources.push_back(fmt("{}, {} old", get_display_name(*report.scheduler),
                          format_age(*report.scheduler_time, report)));
  }
  return sources.empty() ? "no agent or scheduler has current data for these jobs"
                         : join(sources, "; ");
}

// `labels` is indexed by Issue.
template <class Issue>
void add_issue_line(ScreenLines& lines, std::string title,
                    const std::map<Issue, std::int64_t>& counts,
                    std::span<const std::string_view> labels) {
  std::vector<std::string> parts;
  for (const auto& [issue, count] : counts) {
    if (count > 0) parts.push_back(fmt("{} {}", count, labels[std::to_underlying(issue)]));
  }
  if (!parts.empty())
    lines.push_back({{std::move(title), TextStyle::dim}, {join(parts, ", "), TextStyle::warning}});
}

ScreenLines render_summary(const ClusterReport& report) {
  const ClusterTotals& totals = report.view.totals;
  ScreenLines lines{{{format_count(totals.job_count, "running job"), TextStyle::bold},
                     {fmt("   {}", format_count(totals.node_count, "node"))}}};
  if (totals.reserved > Bytes()) {
    lines.push_back({{"Memory  ", TextStyle::dim},
                     {format_bar(*totals.used / *totals.reserved, 20), TextStyle::success},
                     {"▏", TextStyle::dim},
                     {fmt(" {} of {} reserved", *totals.used, *totals.reserved)},
                     {totals.measured_job_count < totals.job_count
                          ? fmt(", in {}", format_count(totals.measured_job_count, "job"))
                          : ""}});
  } else if (totals.job_count > 0) {
    lines.push_back({{"Memory  ", TextStyle::dim}, {"the jobs' usage is unknown"}});
  }
  constexpr std::array<std::string_view, 4> kJobLabels{"over memory", "over cores", "probably hung",
                                                       "with idle GPUs"};
  constexpr std::array<std::string_view, 3> kNodeLabels{"near the memory limit", "overloaded",
                                                        "with a silent agent"};
  add_issue_line(lines, "Jobs    ", totals.job_issue_counts, kJobLabels);
  add_issue_line(lines, "Nodes   ", totals.node_issue_counts, kNodeLabels);
  lines.push_back({{"Source  ", TextStyle::dim}, {describe_sources(report)}});
  for (const std::string& warning : report.warnings)
    lines.push_back({{"Note    ", TextStyle::dim}, {warning, TextStyle::warning}});
  return lines;
}

TextSpan describe_job_issues(const RunningJob& job, const ClusterReport& report) {
  if (job.provenance.is_stale)
    return {fmt("{} ago", format_age(job.provenance.time, report)), TextStyle::dim};
  const std::array<std::string, 4> labels{"+" + to_string(job.worst_usage.get_overrun()), "cores",
                                          "hung?", "idle GPU"};
  std::vector<std::string> parts;
  parts.reserve(job.issues.size());
  for (const JobIssue issue : job.issues) parts.push_back(labels[std::to_underlying(issue)]);
  return {join(parts, ", "), std::ranges::contains(job.issues, JobIssue::memory_overuse)
                                 ? TextStyle::error
                                 : TextStyle::warning};
}

ScreenLines render_job_table(const ClusterReport& report, size_t width, size_t max_row_count) {
  const size_t labels_width = std::clamp<size_t>(width, kTerminalWidth, 140) - kJobMetricsWidth;
  const size_t column_count = labels_width >= 44 ? 4 : 3;
  const auto format_row = [&](const std::array<std::string, 7>& cells) {
    std::string row;
    for (size_t index = 0; index < column_count; ++index)
      row += align_left(cells[index], (labels_width + 1) / column_count - 1) + ' ';
    return row + align_right(cells[4], 10) + align_right(cells[5], 10) + align_right(cells[6], 12) +
           "  ";
  };
  ScreenLines lines{
      {{format_row({"JOB", "USER", "HOST", "NAME", "MEMORY", "RESERVED", "CORES"}) + "ISSUES",
        TextStyle::bold}}};
  for (const RunningJob* job : std::span(report.view.jobs).first(max_row_count)) {
    const std::string hosts =
        job->hosts.empty() ? "-" : job->hosts.front().name + (job->hosts.size() > 1 ? "+" : "");
    const char* qualifier =
        job->is_partial ? "≥" : (job->provenance.source == LiveSource::scheduler ? "^" : "");
    lines.push_back({{format_row({job->id, job->user, hosts, job->name,
                                  job->used ? qualifier + to_string(*job->used) : "-",
                                  format_size(job->reserved),
                                  format_usage_of_count(job->cores_used, job->cores)}),
                      job->provenance.is_stale ? TextStyle::dim : TextStyle::plain},
                     describe_job_issues(*job, report)});
  }
  return lines;
}

ScreenLines render_node_table(const ClusterReport& report, size_t max_row_count) {
  const auto format_row = [](const std::array<std::string, 5>& cells) {
    return align_left(cells[0], 14) + align_right(cells[1], 5) + align_right(cells[2], 10) +
           align_right(cells[3], 10) + align_right(cells[4], 14) + "  ";
  };
  ScreenLines lines{
      {{format_row({"NODE", "JOBS", "USED", "MEMORY", "LOAD"}) + "ISSUES", TextStyle::bold}}};
  for (const auto& row : std::span(report.view.nodes).first(max_row_count)) {
    const auto& [load, provenance, agent_time, issues] = *row.node;
    const std::array<std::string, 3> labels{
        "near limit", "overloaded",
        agent_time ? "agent silent for " + format_age(*agent_time, report) : ""};
    std::vector<std::string> parts;
    parts.reserve(issues.size());
    for (const NodeIssue issue : issues) parts.push_back(labels[std::to_underlying(issue)]);
    lines.push_back(
        {{format_row({load.name, std::to_string(row.job_count), format_size(load.get_used()),
                      format_size(load.memory), format_usage_of_count(load.load, load.cores)}),
          provenance.is_stale ? TextStyle::dim : TextStyle::plain},
         {join(parts, ", "), TextStyle::error}});
  }
  return lines;
}

// `table` has a header, and the first rows of `row_count`.
void add_table(ScreenLines& lines, const ScreenLines& table, size_t row_count) {
  if (row_count == 0) return;
  lines.emplace_back();
  lines.append_range(table);
  if (const size_t hidden_count = row_count - (table.size() - 1); hidden_count > 0)
    lines.push_back({{fmt("and {} more", hidden_count), TextStyle::dim}});
}

}  // namespace

ScreenLines render_cluster_screen(const ClusterReport& report, size_t width, size_t height) {
  const auto& [jobs, nodes, totals] = report.view;
  ScreenLines lines = render_summary(report);
  const auto has_peak = [](const RunningJob* job) {
    return job->used && job->provenance.source == LiveSource::scheduler;
  };
  if (std::ranges::any_of(jobs, has_peak))
    lines.push_back({{"        ^ marks the scheduler's peak so far", TextStyle::dim}});
  // Each table also takes a blank line, a header and a count of its hidden rows.
  const size_t available_rows = std::max(height, lines.size() + 8) - lines.size() - 6;
  const size_t issue_node_count =
      std::ranges::count_if(nodes, [](const auto& row) { return !row.node->issues.empty(); });
  const size_t node_row_count = std::min(
      {nodes.size(), std::max(issue_node_count, kMaxPrintedNodeCount),
       std::max(available_rows / 3, available_rows - std::min(available_rows, jobs.size()))});
  add_table(lines,
            render_job_table(report, width, std::min(jobs.size(), available_rows - node_row_count)),
            jobs.size());
  add_table(lines, render_node_table(report, node_row_count), nodes.size());
  return lines;
}

}  // namespace jobfit
