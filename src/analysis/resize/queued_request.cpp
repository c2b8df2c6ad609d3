#include "analysis/resize/queued_request.hpp"

#include <set>

#include "schedulers/option_parser.hpp"
#include "schedulers/rewrite.hpp"

namespace jobfit {

Submission parse_queued_request(Scheduler scheduler, std::vector<std::string> arguments,
                                const Config& config) {
  // The variables that set options are this process's, not the submitter's.
  const auto get_site_variable = [&](const char* name) {
    return get_syntax(scheduler).variables.contains(name) ? std::nullopt
                                                          : get_environment_variable(name);
  };
  return parse_submission({.scheduler = scheduler, .arguments = std::move(arguments)},
                          get_site_variable, config);
}

Submission apply_memory_request(const Submission& current, const MemoryRequest& memory_request,
                                const Config& config) {
  Submission changed = parse_queued_request(
      current.scheduler,
      apply_argument_changes(current, compute_memory_changes(current, memory_request, config)),
      config);
  changed.resources.name = current.resources.name;
  changed.script = current.script;
  return changed;
}

std::vector<std::string> format_memory_arguments(const Submission& submission, bool is_limit_kept) {
  std::set<size_t> option_indexes;
  for (const MemoryTerm& term : submission.memory) {
    if (!is_limit_kept || term.is_request()) option_indexes.insert(term.option);
  }
  std::vector<std::string> arguments;
  for (const size_t index : option_indexes) {
    const SubmitOption& option = submission.options[index];
    arguments.append_range(make_option_arguments(option.key, option.value));
  }
  return arguments;
}

}  // namespace jobfit
