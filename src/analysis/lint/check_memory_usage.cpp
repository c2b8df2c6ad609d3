// Rules that compare the request with the memory that the job's commands and past runs use.

#include "analysis/lint/declared_memory.hpp"
#include "analysis/lint/script_sizing.hpp"
#include "analysis/sizing/recommendation.hpp"
#include "analysis/usage/error_demand.hpp"
#include "model/request_rounding.hpp"

namespace jobfit {
namespace {

// The maximum that one host may grant, under the most permissive interpretation of site settings.
std::optional<Bytes> compute_host_allowance(const LintContext& context) {
  const ResourceRequest& resources = context.resources;
  const MemoryTerm* limit = context.find_limit_term();
  const MemoryTerm* term =
      limit != nullptr && !limit->is_unit_assumed ? limit : context.find_request_term();
  if (term == nullptr || term->size <= kMiB * 64) return std::nullopt;
  if (term->is_unit_assumed && term->size < kMiB * 500) return std::nullopt;  // It may be in GB.
  if (term->scope != RequestScope::host) {
    if (resources.may_get_more_cores && term->scope == RequestScope::core) return std::nullopt;
    return term->total() * resources.host_cores / resources.cores;
  }
  const auto get_allowance = context.traits.get_max_host_memory;
  return get_allowance != nullptr ? get_allowance(context.submission, *term, context.config)
                                  : term->size;
}

void check_heap(LintContext& context, const DeclaredMemory& heap, Bytes allowance) {
  if (heap.size <= allowance * 0.95) return;
  const std::string fix =
      fmt("Use -Xmx{}, or ask for more memory.",
          format_option_size(round_request(allowance * kHeapShareOfRequest), "m", "g"));
  // A heap of 4g with a request of 4000M was meant to equal the request.
  if (heap.size > allowance * 1.05) {
    context.report("heap_too_large", heap.line,
                   fmt("The Java heap may grow to {}, but the job has {}.", heap.size, allowance),
                   fix);
  } else {
    context.report("heap_fills_request", heap.line,
                   fmt("A heap of {} leaves Java itself no room in {}.", heap.size, allowance),
                   fix);
  }
}

void check_buffer(LintContext& context, const DeclaredMemory& buffer, Bytes allowance) {
  if (buffer.size <= allowance * 1.05) return;
  context.report(
      "buffer_too_large", buffer.line,
      buffer.kind == DeclaredMemory::Kind::node_fraction
          ? fmt("{} is a share of the whole node, but the job has {}.", buffer.description,
                allowance)
          : fmt("{} comes to {}, but the job has {}.", buffer.description, buffer.size, allowance),
      fmt("Keep it to {} in all, or ask for more memory.",
          format_option_size(allowance * 0.75, "M", "G")));
}

void check_step(LintContext& context, const DeclaredMemory& step, Bytes allowance) {
  if (step.size <= allowance) return;
  context.report("step_too_large", step.line,
                 fmt("This step asks for {} on a node, but the job has {}.", step.size, allowance),
                 "Leave --mem out of the step, or raise the job's.");
}

void check_history(LintContext& context) {
  const predict::Prediction* prediction = context.get_history();
  const MemoryTerm* term = context.find_request_term();
  if (prediction == nullptr || term == nullptr || !context.resources.request ||
      term->is_unit_assumed)
    return;
  const predict::RecentRunSummary& runs = prediction->recent_runs;
  const Bytes request = *context.resources.request * prediction->allocation_ratio;
  const Bytes max_demand = *context.get_max_past_demand();
  const MemoryRequest recommended =
      recommend_for_submission(context.submission, *prediction, context.facts.nodes, context.config)
          .value()
          .memory_request;
  const bool is_over_requested = request >= recommended.request * 2 && request >= max_demand * 3 &&
                                 request - recommended.request >= kGiB;
  const bool is_under_requested =
      (request < runs.median_required || prediction->repeats_kill) && request < recommended.request;
  if (!is_over_requested && !is_under_requested) return;
  const auto changes = compute_memory_changes(context.submission, recommended, context.config);
  if (changes.empty()) return;
  const std::string fix = "Write " + format_option_directive(context.submission.scheduler,
                                                             changes[0].key, changes[0].value);
  const std::string runs_text = format_count(runs.completed_count, "past run");
  const int line = context.get_line(*term);
  const std::string history_text =
      is_over_requested          ? fmt("{} needed at most {}", runs_text, max_demand)
      : prediction->repeats_kill ? "its last run was killed for memory with that much"
                                 : fmt("{} typically needed {}", runs_text, runs.median_required);
  Diagnostic& diagnostic =
      context.report(is_over_requested ? RuleCode("over_requested") : RuleCode("under_requested"),
                     line, fmt("It asks for {}, but {}.", request, history_text), fix);
  if (is_under_requested || find_reduction_blocker(context.submission).empty())
    diagnostic.edits = make_script_edits(context.submission, changes);
  if (is_over_requested && runs.completed_count < 3) diagnostic.severity = Severity::note;
}

}  // namespace

void check_memory_usage(LintContext& context) {
  check_history(context);
  const auto allowance = compute_host_allowance(context);
  if (!allowance) return;
  for (const DeclaredMemory& declared : find_declared_memory(context)) {
    if (declared.kind == DeclaredMemory::Kind::heap) {
      check_heap(context, declared, *allowance);
    } else if (declared.kind == DeclaredMemory::Kind::step) {
      check_step(context, declared, *allowance);
    } else {
      check_buffer(context, declared, *allowance);
    }
  }
}

}  // namespace jobfit
