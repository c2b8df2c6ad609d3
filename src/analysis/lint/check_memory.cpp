// Rules about the memory options themselves.

#include <cmath>

#include "analysis/lint/lint_context.hpp"
#include "analysis/lint/script_sizing.hpp"
#include "analysis/sizing/recommendation.hpp"
#include "model/request_rounding.hpp"

namespace jobfit {
namespace {

// No interpreter starts in less than kTinySize, and few nodes have more than kHugeSize.
constexpr Bytes kTinySize = kMiB * 16;
constexpr Bytes kHugeSize = kTiB * 4;

void check_missing_request(LintContext& context) {
  const Submission& submission = context.submission;
  const ResourceRequest& resources = context.resources;
  if (!context.lacks_memory_request() || context.find_limit_term() != nullptr) return;
  // A site may have a resource of its own for memory.
  const auto may_be_memory = [](const SubmitOption& option) {
    return !option.key.starts_with('-') &&
           (option.key.contains("mem") || option.key.contains("ram"));
  };
  if (resources.exclusive || std::ranges::any_of(submission.options, may_be_memory) ||
      (context.traits.has_unparsed_memory != nullptr &&
       context.traits.has_unparsed_memory(context)))
    return;

  const predict::Prediction* history = context.get_history();
  const Bytes example_size = kGiB * 2 * resources.cores;
  const predict::Prediction example{.retry_sequence = {example_size}, .required = example_size};
  const auto recommendation = recommend_for_submission(
      submission, history != nullptr ? *history : example, context.facts.nodes, context.config);
  const auto changes =
      compute_memory_changes(submission, recommendation.value().memory_request, context.config);
  Diagnostic& diagnostic = context.report(
      "no_memory", context.get_line(context.traits.chunk_option),
      "The job asks for no memory, so it gets the site's default, whatever it needs.",
      fmt("{} {}",
          history != nullptr ? "Its past runs suggest"
                             : "Measure it with `jobfit run`, and add a line like",
          format_option_directive(submission.scheduler, changes[0].key, changes[0].value)));
  if (history != nullptr && find_reduction_blocker(submission).empty())
    diagnostic.edits = make_script_edits(submission, changes);
  if (resources.nodes > 1 || resources.host_cores >= 32 || resources.gpus > 0 ||
      resources.may_get_more_cores ||
      (context.may_get_whole_nodes() && context.parallelism == Parallelism::multi_host)) {
    diagnostic.severity = Severity::note;
  }
}

// The size that a number without a unit most likely means.
Bytes infer_intended_size(const MemoryTerm& term) {
  const double number = term.size / *term.default_unit;
  return (number <= 256 ? kGiB : (number < 1e6 ? kMiB : kKiB)) * number;
}

void check_missing_unit(LintContext& context, const MemoryTerm& term) {
  const int line = context.get_line(term);
  const std::string intended = context.format_size(infer_intended_size(term));
  if (term.is_unit_assumed) {
    context.report(
        "unit_unknown", line,
        fmt("{} has no unit. It is {}, unless the site sets LSF_UNIT_FOR_LIMITS.",
            context.format_term(term), term.size),
        fmt("Add the unit, as in {}, or set lsf.unit in jobfit's configuration.", intended));
    return;
  }
  // Small jobs do request 100 MB, but a number up to 64 probably means GB.
  const bool is_too_small =
      term.size <=
      kMiB *
          (term.scope == RequestScope::core && context.traits.has_per_core_memory_option ? 32 : 64);
  if (!is_too_small && term.size <= (*term.default_unit >= kGiB ? kTiB * 0.9 : kHugeSize * 2))
    return;
  context.report("bare_number", line,
                 fmt("{} has no unit, so {} reads it as {}.", context.format_term(term),
                     get_display_name(context.submission.scheduler), term.size),
                 fmt("If you mean {}, write {}.", infer_intended_size(term), intended));
}

void check_size(LintContext& context, const MemoryTerm& term) {
  const int line = context.get_line(term);
  if (term.size == Bytes() || context.is_invalid_line(line)) return;
  const size_t diagnostic_count = context.diagnostics.size();
  if (term.default_unit) check_missing_unit(context, term);
  if (context.diagnostics.size() > diagnostic_count) return;

  const ResourceRequest& resources = context.resources;
  const Bytes per_host =
      term.scope == RequestScope::host ? term.size : term.total() / resources.nodes;
  if (term.size <= kTinySize && per_host <= kTinySize * 4) {
    context.report("tiny_memory", line,
                   fmt("{} is only {}, too little to start most programs.",
                       context.format_term(term), term.size),
                   "Check the unit.");
  } else if (context.nodes.empty() && !resources.may_spread && term.is_request() &&
             per_host > (term.scope == RequestScope::core && term.multiplier > 1 ? kTiB * 0.99
                                                                                 : kHugeSize * 2)) {
    context.report("huge_memory", line,
                   fmt("{} comes to {} on one host.", context.format_term(term), per_host),
                   term.scope == RequestScope::core
                       ? fmt("It counts for each core. For {} in all, write {}.", term.size,
                             context.format_size(term.size / term.multiplier))
                       : "Check the unit.");
  } else if (context.traits.has_decimal_units &&
             std::string_view("kmgt").contains(term.text.back())) {
    context.report("decimal_unit", line,
                   fmt("{} is {}: a lower-case unit counts in thousands.",
                       context.format_term(term), term.size),
                   "Write the unit as a capital.");
  }
}

void check_memory_per_task(LintContext& context) {
  const ResourceRequest& resources = context.resources;
  const MemoryTerm* term = context.find_request_term();
  if (term == nullptr || !resources.request || term->size <= kMiB * 64 ||
      get_traits(context.submission.scheduler).has_separate_limit)
    return;
  const bool is_per_job = term->scope == RequestScope::job;
  if ((!is_per_job && term->scope != RequestScope::host) || (!is_per_job && resources.may_spread))
    return;
  const Bytes per_task = *resources.request / resources.tasks;
  if (resources.tasks < 2 || per_task >= (is_per_job ? kMiB * 500 : kMiB * 100)) return;
  Diagnostic& diagnostic = context.report(
      "small_share", context.get_line(*term),
      fmt("{} is for {}, which leaves each of its {} tasks {}.", context.format_term(*term),
          is_per_job ? "the whole job" : "a whole node", resources.tasks, per_task),
      context.traits.has_per_core_memory_option
          ? fmt("If that is what each core needs, write --mem-per-cpu={}.", term->text)
          : fmt("If that is what each task needs, write mem={}.",
                context.format_size(term->size * resources.tasks / term->multiplier)));
  // Threads on one host share their memory, and may need no more.
  if (resources.nodes == 1 && context.parallelism != Parallelism::multi_host)
    diagnostic.severity = Severity::note;
}

void check_limit(LintContext& context, const MemoryTerm& request, const MemoryTerm& limit) {
  if (limit.size == Bytes()) return;
  // If the site's unit is unknown, two unitless numbers share it, and a single one is inferred.
  const bool both_lack_unit = request.is_unit_assumed && limit.is_unit_assumed;
  const bool is_separate = get_traits(context.submission.scheduler).has_separate_limit;
  const bool is_host_limit = is_separate && limit.scope == RequestScope::host;
  const bool is_comparable = is_host_limit || request.scope == limit.scope;
  const auto get_size = [&](const MemoryTerm& term) {
    if (both_lack_unit) return kMiB * (term.size / *term.default_unit);
    return term.is_unit_assumed ? infer_intended_size(term)
                                : (is_comparable ? term.size : term.total());
  };
  const Bytes limit_size = get_size(limit);
  const Bytes request_size =
      get_size(request) /
      (is_host_limit && request.scope == RequestScope::job ? context.resources.nodes : 1);
  if (limit_size > request_size || (limit_size == request_size && !is_separate)) return;

  const Bytes suggested_limit =
      round_request(request_size * 1.1) / (is_comparable ? 1 : limit.multiplier);
  const std::string text = both_lack_unit ? fmt("{:.0f}", std::ceil(request_size / kMiB * 1.1))
                                          : context.format_size(suggested_limit);
  const int line = context.get_line(limit);
  if (limit_size == request_size) {
    context.report("no_headroom", line, "The job is killed as soon as it passes its request.",
                   fmt("If the site allows it, raise the limit to {}.", text));
    return;
  }
  Diagnostic& diagnostic =
      context.report("limit_below_request", line,
                     fmt("The limit, {}, is below the request, {}.", context.format_term(limit),
                         context.format_term(request)),
                     fmt("Raise the limit to {}, or lower the request.", text));
  if (is_comparable && context.traits.has_per_slot_limits &&
      limit_size * context.resources.host_cores == request_size) {
    diagnostic.severity = Severity::note;
  }
}

}  // namespace

void check_memory(LintContext& context) {
  check_missing_request(context);
  for (const MemoryTerm& term : context.submission.memory) check_size(context, term);
  if (context.traits.check_memory != nullptr) context.traits.check_memory(context);
  check_memory_per_task(context);
  const MemoryTerm* request = context.find_request_term();
  for (const MemoryTerm& term : context.submission.memory) {
    // pmem limits each process, and there may be more processes than cores.
    const std::string& key = context.submission.options[term.option].key;
    const bool is_hard = !key.starts_with("s_") && key != "pmem";
    if (request != nullptr && !term.is_request() && is_hard) check_limit(context, *request, term);
  }
}

}  // namespace jobfit
