#include "render/resource_text.hpp"

#include "base/text.hpp"

namespace jobfit {

std::string describe_issue_count(const ResourceIssueFormat& format, std::int64_t job_count) {
  return fmt("{} job{} {}", format_thousands(static_cast<double>(job_count)),
             job_count == 1 ? "" : "s", format.predicate);
}

std::string format_issue_codes(ResourceIssues issues) {
  std::string text;
  for (size_t index = 0; index < kResourceIssueCount; ++index) {
    const auto issue = static_cast<ResourceIssue>(index);
    if (issues.contains(issue)) text.append(text.empty() ? "" : " ").append(get_enum_name(issue));
  }
  return text;
}

ResourceIssues list_issues(const ResourceChanges& changes) {
  ResourceIssues issues;
  for (const ResourceReason& reason : changes.reasons) issues.insert(reason.issue);
  return issues;
}

std::string abbreviate_changes(const ResourceChanges& changes) {
  std::vector<std::string> parts;
  if (changes.cores) parts.push_back(format_count(*changes.cores, "core"));
  if (const auto limit = changes.time_limit) {
    parts.push_back(*limit < std::chrono::hours(1) ? fmt("{:g} min", limit->count() / 60)
                                                   : fmt("{:g} h", limit->count() / 3600));
  }
  return parts.empty() ? format_issue_codes(list_issues(changes)) : join(parts, ", ");
}

std::string format_directive_block(const Stream& stream, std::span<const std::string> directives,
                                   TextStyle style, std::string_view indent) {
  std::string text;
  for (const std::string& line : directives)
    text += fmt("{}{}\n", indent, stream.colorize(style, sanitize_text(line)));
  return text;
}

}  // namespace jobfit
