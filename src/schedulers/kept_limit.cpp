#include "schedulers/kept_limit.hpp"

#include "schedulers/option_parser.hpp"
#include "schedulers/rewrite.hpp"

namespace jobfit {

void apply_sizing_mark(JobContext& job, const SizingMark& mark, std::optional<Bytes> max_request) {
  job.original_request = mark.original_request;
  // A hook keeps the limit only of a job on one host.
  if (!mark.kept_limit || !mark.original_request || !job.host_request || job.nodes > 1) return;
  const Bytes limit = std::max(std::min(*mark.kept_limit, max_request.value_or(*mark.kept_limit)),
                               *job.host_request);
  job.original_request = std::min(*mark.original_request, limit);
  if (!job.host_limit) job.host_limit = limit;
}

std::vector<std::string> replace_reservation(Scheduler scheduler, std::vector<std::string> options,
                                             Bytes request, const Config& config) {
  const Submission submission = parse_submission(
      {.scheduler = scheduler, .arguments = std::move(options)}, get_environment_variable, config);
  std::vector<std::string> arguments;
  for (const OptionChange& change : compute_memory_changes(
           submission, {.request = request, .limit = request, .is_limit_kept = true}, config)) {
    arguments.append_range(make_option_arguments(change.key, change.value));
  }
  return arguments;
}

}  // namespace jobfit
