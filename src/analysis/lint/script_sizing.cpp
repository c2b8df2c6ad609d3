#include "analysis/lint/script_sizing.hpp"

#include "analysis/lint/declared_memory.hpp"
#include "analysis/sizing/recommendation.hpp"
#include "analysis/usage/setting_requests.hpp"
#include "model/program_options.hpp"

namespace jobfit {
namespace {

// A step gets exactly its size. A program needs memory in addition to its heap or buffer.
Bytes compute_required_size(const DeclaredMemory& declared) {
  return declared.kind == DeclaredMemory::Kind::step ? declared.size
                                                     : compute_setting_request(declared.size);
}

// The job's memory per CPU must not fall below any step's --mem-per-cpu.
std::optional<Bytes> find_max_step_memory_per_cpu(const LintContext& context) {
  std::optional<Bytes> max_size;
  for (const ShellCommand& command : context.shell.commands) {
    const auto options = get_launcher_options(command);
    const auto value = options ? find_option_value(*options, "--mem-per-cpu") : std::nullopt;
    if (value)
      max_size =
          std::max(max_size.value_or(Bytes()), parse_bytes(value->text, kMiB).value_or(Bytes()));
  }
  return max_size;
}

// Without a measured run, only the script shows that a JVM's heap would shrink with the request.
void add_default_heap(const Submission& submission, const predict::Prediction& prediction,
                      const Config& config, RequestLowerBound& bound) {
  const predict::RecentRunSummary& runs = prediction.recent_runs;
  const ResourceRequest& resources = submission.resources;
  const auto current = resources.request ? resources.request : resources.limit;
  if (bound.sets_heap || runs.setting_request || !current) return;
  const LintFacts facts;
  if (!std::ranges::any_of(LintContext(submission, facts, config).shell.commands, runs_java))
    return;
  const Bytes limit = std::max(resources.limit, current).value() * prediction.allocation_ratio;
  const Bytes sufficient =
      round_request(compute_sufficient_heap(runs.max_required) / kDefaultHeapFraction);
  const Bytes size = runs.completed_count > 0 ? std::min(sufficient, limit) : limit;
  if (size <= bound.limit) return;
  bound.request = std::max(bound.request, std::min(size, *current * prediction.allocation_ratio));
  bound.limit = size;
  bound.reason = "The script runs Java without -Xmx, so its heap is a quarter of the limit.";
}

}  // namespace

RequestLowerBound find_max_declared_memory(const LintContext& context, double allocation_ratio) {
  const ResourceRequest& resources = context.resources;
  Bytes max_required;
  std::string description;
  const double host_count =
      std::max<double>(resources.nodes, 1.0 * resources.cores / resources.host_cores);
  std::optional<Bytes> setting_request;
  bool sets_heap = false;
  for (const DeclaredMemory& declared : find_declared_memory(context)) {
    sets_heap |= declared.kind == DeclaredMemory::Kind::heap;
    if (declared.kind != DeclaredMemory::Kind::step)
      setting_request = std::max(setting_request, {compute_required_size(declared) * host_count});
    if (compute_required_size(declared) * host_count <= max_required) continue;
    max_required = compute_required_size(declared) * host_count;
    description = declared.description;
  }
  if (const auto per_cpu = find_max_step_memory_per_cpu(context);
      per_cpu && *per_cpu * resources.cores * allocation_ratio > max_required) {
    max_required = *per_cpu * resources.cores * allocation_ratio;
    description = fmt("a step of {} for each CPU", *per_cpu);
  }
  return {max_required, max_required,
          description.empty() ? "" : fmt("The script needs room for {}.", description),
          setting_request, sets_heap};
}

// The history has only a job's total, and its first host may use much more than an even share.
std::string find_reduction_blocker(const Submission& submission) {
  const ResourceRequest& resources = submission.resources;
  if (resources.all_host_memory || resources.exclusive) return "it takes whole nodes";
  if (resources.is_heterogeneous) return "it has several parts";
  return resources.nodes > 1 || resources.may_spread ? "it may run on several hosts" : "";
}

RequestLowerBound compute_script_lower_bound(const Submission& submission,
                                             bool clears_address_space, double allocation_ratio,
                                             const NodeSizes& nodes, const Config& config) {
  const LintFacts facts{.nodes = nodes};
  const LintContext context(submission, facts, config);
  const ResourceRequest& resources = submission.resources;
  const auto scale = [&](Bytes size) { return size * allocation_ratio; };
  const auto current_request = resources.request.transform(scale);
  const auto current_limit = resources.limit.transform(scale);
  const MemoryTerm* term = context.find_request_term();
  // A size for each host gives every host the job's total, however the job is spread.
  const bool may_be_divided =
      resources.may_spread && term != nullptr && term->scope != RequestScope::host;
  if ((resources.nodes > 1 || may_be_divided) && current_request) {
    return {*current_request, current_limit.value_or(*current_request),
            fmt("It {} on several nodes, and one of them may need more than an even share.",
                resources.nodes > 1 ? "runs" : "may run")};
  }
  if (term != nullptr && term->limits_address_space && !clears_address_space && resources.request) {
    return {*resources.request, *resources.request,
            fmt("{} limits address space, and no past run shows how much of that it needs.",
                context.format_term(*term))};
  }
  const RequestLowerBound declared = find_max_declared_memory(context, allocation_ratio);
  const Bytes max_required = declared.request;
  const Bytes request =
      std::min(max_required, current_request.value_or(current_limit.value_or(max_required)));
  const bool has_limit = resources.limit || get_traits(submission.scheduler).has_separate_limit;
  return {request,
          has_limit ? std::min(max_required, current_limit.value_or(max_required)) : request,
          declared.reason, declared.setting_request, declared.sets_heap};
}

std::optional<int> predict_memory_core_count(const Submission& submission,
                                             double allocation_ratio) {
  if (!requests_memory_per_core(submission) || allocation_ratio <= 1) return std::nullopt;
  return static_cast<int>(std::min(submission.resources.cores * allocation_ratio + 0.01, 1e8));
}

std::optional<Recommendation> recommend_for_submission(const Submission& submission,
                                                       const predict::Prediction& prediction,
                                                       const NodeSizes& nodes, const Config& config,
                                                       const ScriptSizingOptions& options) {
  const JobAttempt job = make_job_attempt(submission);
  RequestLowerBound lower_bound =
      compute_script_lower_bound(submission, prediction.recent_runs.counts_address_space,
                                 prediction.allocation_ratio, nodes, config);
  add_default_heap(submission, prediction, config, lower_bound);
  auto recommendation = recommend_resources({.job = job,
                                             .nodes = nodes,
                                             .prediction = &prediction,
                                             .lower_bound = std::move(lower_bound),
                                             .site_bounds = options.site_bounds,
                                             .must_fit = options.must_fit});
  if (recommendation) {
    recommendation->memory_request.memory_core_count =
        predict_memory_core_count(submission, prediction.allocation_ratio);
  }
  return recommendation;
}

}  // namespace jobfit
