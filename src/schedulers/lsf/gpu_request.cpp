#include "schedulers/lsf/gpu_request.hpp"

#include "base/string_scanning.hpp"
#include "schedulers/lsf/site.hpp"
#include "schedulers/syntax.hpp"

namespace jobfit::lsf {
namespace {

// `amount` is "2", "2.00", "2/host", "2/task" or "2/job".
int count_gpus(std::string_view amount, int task_count, int host_count) {
  const auto count = parse_count(get_leading_digits(amount));
  const std::string_view scope = trim(get_text_after(amount, "/"));
  if (!count) return 0;
  return multiply_counts(*count, scope == "task" ? task_count : (scope == "job" ? 1 : host_count));
}

void set_count(JobAttempt& job, std::string_view amount) {
  const int count = count_gpus(amount, job.cores.get_reserved().value_or(1), job.nodes.value_or(1));
  if (count > 0 && !job.gpus.request) job.gpus.request = count;
}

std::string_view get_amount(std::string_view specification) {
  return coalesce_values(find_list_value(specification, "num", ':'), "1");
}

}  // namespace

int count_specified_gpus(std::string_view specification, int task_count, int host_count) {
  return count_gpus(get_amount(specification), task_count, host_count);
}

void set_gpu_specification(JobAttempt& job, std::string_view specification) {
  if (!specification.empty()) set_count(job, get_amount(specification));
}

void set_gpu_reservation(JobAttempt& job, std::string_view requirement) {
  if (!requirement.contains("ngpus_")) return;
  for (const auto* name : {"ngpus_physical", "ngpus_excl_p", "ngpus_excl_t", "ngpus_shared"}) {
    if (const auto amount = find_term(requirement, "rusage", name)) set_count(job, *amount);
  }
}

void set_script_gpus(JobAttempt& job, std::string_view script) {
  if (!script.contains("gpu")) return;
  for (std::string_view line : split(script, '\n')) {
    if (consume_word(line) != "#BSUB") continue;
    set_gpu_reservation(job, line);
    while (!line.empty() && consume_word(line) != "-gpu") {
    }
    std::string_view specification = consume_word(line);
    if (consume_prefix(specification, "\"") || consume_prefix(specification, "'"))
      specification = specification.substr(0, specification.find_first_of("\"'"));
    set_gpu_specification(job, specification);
  }
}

}  // namespace jobfit::lsf
