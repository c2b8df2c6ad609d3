#include "schedulers/lsf/parsers/output_paths.hpp"

#include "base/host.hpp"
#include "base/string_scanning.hpp"

namespace jobfit::lsf {
namespace {

std::string expand_pattern(std::string_view pattern, const JobAttempt& job) {
  std::string path;
  if (consume_prefix(pattern, "$HOME")) path = get_environment_variable("HOME").value_or("");
  while (!pattern.empty()) {
    if (consume_prefix(pattern, "%J")) {
      path += get_leading_digits(job.id);
    } else if (consume_prefix(pattern, "%I")) {
      path += coalesce_values(get_text_between(job.id, "[", "]"), "0");
    } else {
      path += pattern.front();
      pattern.remove_prefix(1);
    }
  }
  return path;
}

}  // namespace

void set_output_paths(JobRecord& record, std::string_view working_directory,
                      std::string_view output_pattern, std::string_view error_pattern) {
  Evidence& evidence = record.evidence;
  evidence.working_directory = expand_pattern(working_directory, record.job);
  evidence.output_path = expand_pattern(output_pattern, record.job);
  evidence.error_path = expand_pattern(error_pattern, record.job);
}

}  // namespace jobfit::lsf
