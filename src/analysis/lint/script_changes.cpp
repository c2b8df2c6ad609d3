#include "analysis/lint/script_changes.hpp"

#include "analysis/lint/thread_counts.hpp"
#include "analysis/sizing/resource_sizing.hpp"
#include "schedulers/resource_syntax.hpp"

namespace jobfit {
namespace {

Submission edit_script(const Submission& submission, std::span<const OptionChange> changes,
                       const Config& config) {
  SubmitInput input = submission;
  input.script = apply_edits(submission.script, make_script_edits(submission, changes));
  return parse_submission(std::move(input), get_environment_variable, config);
}

// Rescales each size for a core or a task, so that its total is what it was in `before`. The
// scheduler may have multiplied it by `allocation_ratio` times more cores than it will now.
Submission preserve_memory_totals(const Submission& before, Submission after,
                                  double allocation_ratio, const Config& config) {
  const bool limits_each_process = get_traits(before.scheduler).limits_process_data;
  for (size_t index = 0; index < std::min(before.memory.size(), after.memory.size()); ++index) {
    const MemoryTerm& term = after.memory[index];
    const MemoryTerm& old_term = before.memory[index];
    const bool may_shrink = !limits_each_process && !term.limits_address_space;
    if (term.multiplier == old_term.multiplier ||
        (term.multiplier > old_term.multiplier && !may_shrink))
      continue;
    const Bytes size = old_term.total() * allocation_ratio / term.multiplier;
    const SubmitSyntax& syntax = get_syntax(after.scheduler);
    const std::string text = syntax.format_site_size != nullptr
                                 ? syntax.format_site_size(size, term.default_unit)
                                 : format_scheduler_size(after.scheduler, size);
    after = edit_script(after, std::array{make_term_change(after, term, text)}, config);
  }
  return after;
}

// Absent unless parsing the new script confirms that only its cores and its memory changed.
std::optional<Submission> resize_script(const LintContext& context, int cores,
                                        const MemoryRequest* memory, double allocation_ratio) {
  const Submission& original = context.submission;
  const Config& config = context.config;
  const Submission sized =
      memory != nullptr
          ? edit_script(original, compute_memory_changes(original, *memory, config), config)
          : original;
  const bool is_increase = cores > original.resources.cores;
  const auto core_changes =
      get_resource_syntax(original.scheduler)
          .make_core_changes(sized, cores,
                             is_increase || context.parallelism == Parallelism::multi_host);
  Submission result = preserve_memory_totals(sized, edit_script(sized, core_changes, config),
                                             allocation_ratio, config);
  const ResourceRequest& before = sized.resources;
  const ResourceRequest& after = result.resources;
  const bool has_memory = memory == nullptr || std::max(before.request, before.limit) >=
                                                   memory->request / allocation_ratio * 0.99;
  const bool is_valid = has_memory && after.cores >= cores &&
                        (is_increase || after.cores < before.cores) && after.gpus == before.gpus &&
                        after.request >= before.request && after.limit >= before.limit &&
                        result.errors.size() <= original.errors.size();
  return is_valid ? std::optional(std::move(result)) : std::nullopt;
}

// The script's options that `resized` changes or adds, memory first.
std::vector<std::string> list_changed_directives(const Submission& original,
                                                 const Submission& resized) {
  std::vector<std::string> memory_lines;
  std::vector<std::string> other_lines;
  for (size_t index = 0; index < resized.options.size(); ++index) {
    const SubmitOption& option = resized.options[index];
    if (index < original.options.size() && original.options[index].key == option.key &&
        original.options[index].value == option.value)
      continue;
    if (option.source != OptionSource::script) break;
    // As in `-pe smp 4`.
    const std::string_view name = resized.get_value(option.key + " name");
    (std::ranges::contains(resized.memory, index, &MemoryTerm::option) ? memory_lines : other_lines)
        .push_back(name.empty()
                       ? format_option_directive(resized.scheduler, option.key, option.value)
                       : fmt("{} {} {} {}", get_syntax(resized.scheduler).prefix, option.key, name,
                             option.value));
  }
  memory_lines.append_range(other_lines);
  return memory_lines;
}

std::string find_core_blocker(const LintContext& context, const MemoryRequest* memory) {
  const ResourceRequest& resources = context.resources;
  if (resources.is_heterogeneous) return "it has several parts";
  if (resources.may_get_more_cores || resources.all_host_memory)
    return "it may get more cores than it asks for";
  // LSF's reservation may be for each task without saying so.
  const bool is_scope_known = !context.submission.memory.empty() &&
                              (!context.traits.has_per_slot_limits || resources.cores == 1);
  return memory != nullptr || is_scope_known
             ? ""
             : "its memory is unknown, and may depend on its core count";
}

std::optional<std::string_view> find_present_option(const LintContext& context,
                                                    std::string_view keys) {
  for (const std::string_view key : split_words(keys)) {
    if (context.has_option(key)) return key;
  }
  return std::nullopt;
}

}  // namespace

ScriptChanges recommend_script_changes(const LintContext& context,
                                       const predict::Prediction& prediction,
                                       const MemoryRequest* memory) {
  const Submission& submission = context.submission;
  const ResourceSyntax& syntax = get_resource_syntax(submission.scheduler);
  const std::string_view time_key = find_present_option(context, syntax.time_options)
                                        .value_or(split_words(syntax.time_options).front());
  const JobAttempt job = make_job_attempt(submission);
  CoreLowerBound bound = compute_core_lower_bound(context);
  ResourceSizingInput sizing{.job = job,
                             .nodes = context.facts.nodes,
                             .demand = prediction.resources.recent_demand,
                             .min_cores = bound.cores,
                             .min_cores_reason = std::move(bound.reason),
                             .core_blocker = find_core_blocker(context, memory),
                             // LSF scales a limit of the form TIME/HOST by the speed of that host.
                             .is_time_limit_fixed = submission.get_value(time_key).contains('/')};
  ScriptChanges result{recommend_resource_changes(sizing)};
  ResourceChanges& changes = result.changes;
  if (changes.cores) {
    if (const auto resized =
            resize_script(context, *changes.cores, memory, prediction.allocation_ratio)) {
      changes.cores = resized->resources.cores;
      changes.directives = list_changed_directives(submission, *resized);
      result.resized_script = resized->script;
    } else {
      sizing.core_blocker = "no single change to its directives gives another count";
      changes = recommend_resource_changes(sizing);
    }
  }
  if (!changes.cores && memory != nullptr) {
    for (const OptionChange& change : compute_memory_changes(submission, *memory, context.config))
      changes.directives.push_back(
          format_option_directive(submission.scheduler, change.key, change.value));
  }
  if (changes.time_limit && changes.time_limit < job.wall_time.limit &&
      find_present_option(context, syntax.conflicting_time_options)) {
    changes.time_limit.reset();
  }
  if (changes.time_limit) {
    result.time_change =
        make_option_change(submission, time_key, syntax.format_time(*changes.time_limit));
    changes.directives.push_back(
        format_option_directive(submission.scheduler, time_key, result.time_change->value));
  }
  return result;
}

}  // namespace jobfit
