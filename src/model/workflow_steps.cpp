#include "model/workflow_steps.hpp"

#include "base/string_scanning.hpp"

namespace jobfit {

bool ends_with_uuid(std::string_view name) {
  constexpr std::string_view kPattern = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
  const auto matches = [](char c, char expected) {
    return expected == '-' ? c == '-' : is_digit(c) || (c >= 'a' && c <= 'f');
  };
  return name.size() >= kPattern.size() &&
         std::ranges::equal(name.substr(name.size() - kPattern.size()), kPattern, matches);
}

void apply_rule_comment(JobRecord& record, std::string_view comment) {
  if (!consume_prefix(comment, "rule_") || !ends_with_uuid(record.job.name)) return;
  const std::string_view rule = get_leading_identifier(get_text_before(comment, "_wildcards_"));
  if (rule.empty()) return;
  record.job.name = rule;
  record.evidence.workflow_manager = WorkflowManager::snakemake;
}

}  // namespace jobfit
