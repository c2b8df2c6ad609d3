#include "render/report_resources.hpp"

#include "base/text.hpp"
#include "render/report_output.hpp"
#include "render/resource_text.hpp"

namespace jobfit {

std::vector<std::string> describe_resource_usage(const UsageTotals& usage) {
  std::vector<std::string> sentences;
  const auto idle_hours = usage.compute_idle_core_hours();
  if (idle_hours >= 1 && usage.get_issue(ResourceIssue::idle_cores).job_count > 0) {
    sentences.push_back(fmt(
        "{} core-hours were idle ({:.0f}%{}).", format_thousands(*idle_hours),
        *idle_hours / usage.timed_core_hours * 100,
        usage.timed_core_hours < usage.core_hours * 0.99 ? " of those with a known CPU time" : ""));
  }
  for (const ResourceIssueFormat& format : kResourceIssueFormats) {
    const IssueTotals& totals = usage.get_issue(format.issue);
    if (totals.job_count == 0) continue;
    std::string sentence = describe_issue_count(format, totals.job_count);
    if (format.core_hours_key != nullptr && totals.core_hours >= 1) {
      sentence += fmt(", after {} core-hours ({:.0f}% of all)", format_thousands(totals.core_hours),
                      totals.core_hours / usage.core_hours * 100);
    }
    sentences.push_back(sentence + '.');
  }
  return sentences;
}

std::vector<std::string> list_saving_directives(const Saving& saving, const Config& config) {
  if (!saving.has_memory_change || (saving.scheduler && saving.changes.has_change()))
    return saving.changes.directives;
  return {format_recommended_request(saving, config)};
}

}  // namespace jobfit
