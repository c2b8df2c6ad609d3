#include "analysis/sizing/record_changes.hpp"

#include "analysis/sizing/resource_sizing.hpp"
#include "analysis/sizing/workflow_settings.hpp"
#include "base/text.hpp"
#include "schedulers/resource_syntax.hpp"
#include "schedulers/rewrite.hpp"

namespace jobfit {
namespace {

// The total that the job must keep, since its memory may be granted for each core.
std::optional<MemoryRequest> select_memory_request(const RecordSizingInput& input) {
  if (input.memory != nullptr) return input.memory->memory_request;
  const JobAttempt& job = input.job;
  const auto reserved = job.memory.get_reserved();
  if (!reserved || (get_traits(job.scheduler).has_separate_limit && !job.memory.limit))
    return std::nullopt;
  return MemoryRequest{.request = *reserved,
                       .limit = std::max(*reserved, job.memory.limit.value_or(Bytes())),
                       .cores = std::max(job.cores.get_reserved().value_or(1), 1),
                       .form = input.evidence.request_form,
                       .memory_core_count = input.evidence.memory_core_count};
}

std::string find_core_blocker(const RecordSizingInput& input) {
  const JobAttempt& job = input.job;
  const Evidence& evidence = input.evidence;
  if (evidence.task_count > 1) return "it starts several tasks";
  if (!job.scheduler) return "";
  if (!select_memory_request(input))
    return "its memory is unknown, and may depend on its core count";
  if (get_traits(job.scheduler).requests_per_slot && evidence.address_space_limit &&
      !requests_address_space({job, evidence})) {
    return "its limit on address space depends on its core count";
  }
  return "";
}

// Returns false if the record does not show enough of the request to restate it.
bool add_core_directives(const RecordSizingInput& input, const Config& config,
                         ResourceChanges& changes) {
  const Scheduler scheduler = *input.job.scheduler;
  const ResourceSyntax& syntax = get_resource_syntax(scheduler);
  MemoryRequest request = select_memory_request(input).value();
  const int cores = *changes.cores;
  const bool is_total = contains_word(request.form, syntax.total_memory_forms);
  // A size for each core that also limits each process must not be divided among more cores.
  if (cores < request.cores || !get_traits(scheduler).limits_process_data) request.cores = cores;
  if (request.memory_core_count) request.memory_core_count = cores;
  const auto arguments = syntax.format_core_options(input.job, cores, request);
  if (!arguments) return false;
  if ((input.memory != nullptr && input.has_memory_change) || !is_total)
    changes.directives.push_back(format_memory_directive(scheduler, request, config));
  if (!arguments->empty())
    changes.directives.push_back(fmt("{} {}", get_syntax(scheduler).prefix, *arguments));

  std::string& reason = changes.reasons.front().text;
  if (cores < input.job.cores.get_reserved())
    reason += " If its script sets a number of threads or MPI ranks, lower that too.";
  if (!syntax.core_assumption.empty()) reason += fmt(" {}", syntax.core_assumption);
  const std::string_view assumption = describe_directive_assumption(scheduler, request, config);
  if (!assumption.empty() && !is_total && (input.memory == nullptr || !input.has_memory_change))
    reason += fmt(
        " A memory line is included, because a request per core would shrink with fewer cores. {}",
        assumption);
  return true;
}

}  // namespace

ResourceChanges recommend_record_changes(const RecordSizingInput& input, const Config& config) {
  const Evidence& evidence = input.evidence;
  ResourceSizingInput sizing{
      .job = input.job,
      .nodes = input.nodes,
      .demand = input.demand,
      .core_blocker = find_core_blocker(input),
      // After a fatal error, the other processes may have waited for the one that died.
      .is_time_limit_fixed = evidence.killed_for == LimitKind::cpu_time || evidence.is_error_fatal};
  ResourceChanges changes = recommend_resource_changes(sizing);
  // A workflow manager writes the directives of its tasks.
  const bool has_directives = input.job.scheduler && !evidence.workflow_manager;
  if (has_directives && changes.cores && !add_core_directives(input, config, changes)) {
    sizing.core_blocker = "its request has a form that only its script shows in full";
    changes = recommend_resource_changes(sizing);
  }
  if (changes.directives.empty() && input.memory != nullptr && input.has_memory_change)
    changes.directives.append_range(input.memory->directive);
  if (has_directives && changes.time_limit) {
    const ResourceSyntax& syntax = get_resource_syntax(*input.job.scheduler);
    changes.directives.push_back(format_option_directive(*input.job.scheduler,
                                                         split_words(syntax.time_options).front(),
                                                         syntax.format_time(*changes.time_limit)));
  }
  return changes;
}

void add_record_directive(Recommendation& recommendation, const JobRecord& record,
                          const Config& config) {
  const JobAttempt& job = record.job;
  if (const auto manager = record.evidence.workflow_manager) {
    recommendation.directive =
        format_step_directive(job.name, recommendation.memory_request.limit, *manager);
  } else if (job.scheduler) {
    add_directive(recommendation, *job.scheduler, record.evidence, config);
  }
}

}  // namespace jobfit
