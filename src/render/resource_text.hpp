#pragma once

// The text about cores and time that job lists, reports and mails share.

#include <span>

#include "analysis/sizing/resource_changes.hpp"
#include "render/terminal.hpp"

namespace jobfit {

struct ResourceIssueFormat {
  ResourceIssue issue;
  const char* count_key;       // In a report's JSON and CSV.
  const char* core_hours_key;  // Null if the report omits the core-hours of these jobs.
  bool needs_cpu_time;         // Without any, the count is unknown.
  std::string_view predicate;  // Follows "3 jobs".
};

inline constexpr auto kResourceIssueFormats = std::to_array<ResourceIssueFormat>({
    {ResourceIssue::idle_cores, "idle_core_jobs", nullptr, true, "used at most half of the cores"},
    {ResourceIssue::cpu_overuse, "cpu_overuse_jobs", nullptr, true,
     "used more cores than allocated"},
    {ResourceIssue::timeout, "timeouts", "timeout_core_hours", false, "timed out"},
    {ResourceIssue::hung, "hung_jobs", "hung_core_hours", true, "probably hung before timing out"},
    {ResourceIssue::unused_time, "unused_time_jobs", nullptr, false,
     "used at most a quarter of the time limit"},
});

// "3 jobs timed out"
std::string describe_issue_count(const ResourceIssueFormat& format, std::int64_t job_count);

// The codes of `issues`, separated by spaces.
std::string format_issue_codes(ResourceIssues issues);

ResourceIssues list_issues(const ResourceChanges& changes);

// For a table: "1 core, 2 h" or, without a change, the codes of the issues.
std::string abbreviate_changes(const ResourceChanges& changes);

// One indented line for each of `directives`.
std::string format_directive_block(const Stream& stream, std::span<const std::string> directives,
                                   TextStyle style, std::string_view indent = "  ");

}  // namespace jobfit
