// Rules that compare the request with the site's nodes.

#include <bit>

#include "analysis/lint/lint_context.hpp"
#include "analysis/lint/script_sizing.hpp"
#include "model/request_rounding.hpp"
#include "schedulers/option_parser.hpp"

namespace jobfit {
namespace {

// 128 GB installed may be listed as 120.
constexpr double kWholeNodeMargin = 1.08;
constexpr int kMinLargeArraySize = 20;

// The minimum that one node must provide: one task's resources, if the job may span nodes.
PerNodeRequest compute_min_node_request(const LintContext& context) {
  const ResourceRequest& resources = context.resources;
  const MemoryTerm* term = context.find_request_term();
  PerNodeRequest request{resources.host_request.value_or(Bytes()), resources.host_cores};
  if (!resources.may_spread) return request;
  request.cores = divide_rounding_up(resources.cores, resources.tasks);
  if (term != nullptr && term->scope != RequestScope::host)
    request.memory = request.memory * request.cores / resources.host_cores;
  return request;
}

void check_queue(LintContext& context) {
  if (!get_traits(context.submission.scheduler).lists_all_queues) return;
  std::vector<std::string_view> known_queues;
  for (const NodeType& type : context.facts.nodes.types()) {
    known_queues.insert(known_queues.end(), type.queues.begin(), type.queues.end());
  }
  for (const std::string_view queue : split(context.resources.queue, ',')) {
    const std::string_view suggestion = find_closest_match(queue, known_queues);
    // gpu2 beside gpu1 is more likely a partition that is hidden from this user.
    if (suggestion.empty() || std::ranges::contains(known_queues, queue) || is_digit(queue.back()))
      continue;
    context.report("unknown_queue", context.get_line(context.traits.queue_options),
                   fmt("No node is in a partition called {}.", queue),
                   fmt("Write {}.", suggestion));
  }
}

void report_whole_node(LintContext& context, const NodeType& type, PerNodeRequest request) {
  const MemoryTerm& term = *context.find_request_term();
  const Bytes whole_node_request = compute_whole_node_request(type);
  const int fitting_count = context.nodes.count_fitting(request);
  const Bytes size = term.size * (whole_node_request / request.memory);
  const std::string text = context.format_size(round_down(size, kMiB));
  Diagnostic& diagnostic = context.report(
      "whole_node_memory", context.get_line(term),
      fmt("{} on a host is just more than a node of {} can give, so {} can take the job.",
          request.memory, type.memory,
          fitting_count == 0 ? "no node" : "only " + format_count(fitting_count, "larger node")),
      fmt("Write {}, which {} can serve.", text,
          format_count(context.nodes.count_fitting({whole_node_request, request.cores}), "node")));
  if (fitting_count == 0) diagnostic.severity = Severity::error;
  // Without past runs, a request that larger nodes can serve may be meant for them.
  const predict::Prediction* history = context.get_history();
  if (fitting_count > 0 && history == nullptr) return;
  // The automatic fix must stay above the job's known demand, and above what its script declares.
  const Bytes min_total = std::max(
      {context.get_max_past_demand().value_or(Bytes()) * kMinHeadroomFactor,
       history != nullptr ? history->recent_runs.max_enforced * kMinHeadroomFactor : Bytes(),
       find_max_declared_memory(context, 1).request});
  if (min_total / context.resources.nodes <= whole_node_request) {
    diagnostic.edits = context.make_edits(make_term_change(context.submission, term, text));
  }
}

void check_memory_fits(LintContext& context, PerNodeRequest request) {
  const NodeSizes& nodes = context.nodes;
  const int line = context.get_line(*context.find_request_term());
  const int fitting_count = nodes.count_fitting(request);
  const int eligible_count = nodes.count_fitting({Bytes(), request.cores});
  const NodeType* near_miss = nodes.find_near_miss(request, kWholeNodeMargin);
  if (near_miss != nullptr &&
      nodes.count_fitting({near_miss->usable, request.cores}) >= fitting_count * 1.5) {
    report_whole_node(context, *near_miss, request);
  } else if (fitting_count == 0) {
    context.report("no_node_fits", line,
                   fmt("The job needs {} on one host, and the largest gives {}.", request.memory,
                       *nodes.get_max_request(request.cores)),
                   context.facts.nodes.count_fitting(request) > 0
                       ? "Choose a queue with larger nodes: see `jobfit nodes`."
                       : "Ask for less, or spread the job over more nodes.");
  } else if (fitting_count * 10 <= eligible_count) {
    const NodeType& smaller_type = *nodes.find_near_miss(request, 1e9);
    Diagnostic& diagnostic = context.report(
        "scarce_nodes", line,
        fmt("Only {} of {} nodes have {} to give, so the job may wait long.", fitting_count,
            eligible_count, request.memory),
        fmt("If {} on a host is enough, {} can take it.", compute_whole_node_request(smaller_type),
            format_count(
                nodes.count_fitting({compute_whole_node_request(smaller_type), request.cores}),
                "node")));
    if (context.get_max_past_demand().value_or(Bytes()) / context.resources.nodes >
        smaller_type.usable)
      diagnostic.severity = Severity::note;
  }
}

void check_nodes(LintContext& context, PerNodeRequest request) {
  const NodeSizes& nodes = context.nodes;
  if (const auto max_cores = nodes.get_max_cores(); max_cores && request.cores > *max_cores) {
    if (context.traits.may_spread_cores != nullptr &&
        context.traits.may_spread_cores(context.submission) &&
        context.parallelism >= Parallelism::unknown)
      return;
    context.report("too_many_cores", context.get_cores_line(),
                   fmt("The job needs {} cores on one host, and the largest has {}.", request.cores,
                       *max_cores),
                   fmt("Ask for at most {} on each node.", *max_cores));
    return;
  }
  if (request.memory > Bytes()) check_memory_fits(context, request);
  const int fitting_count = nodes.count_fitting(request);
  if (fitting_count > 0 && fitting_count < context.resources.nodes &&
      context.traits.has_distinct_nodes) {
    context.report("too_many_nodes", context.get_line(context.traits.node_options),
                   fmt("The job needs {} nodes, and only {} can take it.", context.resources.nodes,
                       fitting_count),
                   "Ask for fewer or smaller nodes.");
  }
}

void check_round_size(LintContext& context, PerNodeRequest request) {
  const auto gib = static_cast<std::uint64_t>(request.memory / kGiB);
  const bool is_common_size =
      std::has_single_bit(gib) || (gib % 3 == 0 && std::has_single_bit(gib / 3));
  if (gib < 128 || gib > 1024 || !is_common_size || kGiB * gib != request.memory) return;
  context
      .report("whole_node_memory", context.get_line(*context.find_request_term()),
              fmt("A node with {} cannot give all of it, so only a larger one can take the job.",
                  request.memory),
              fmt("If {} GiB is enough, ask for that.", gib / 16 * 15))
      .severity = Severity::note;
}

bool is_measured(const LintContext& context) {
  return std::ranges::any_of(context.shell.commands, [&](const ShellCommand& command) {
    return contains_word(command.get_program(), "perf hyperfine likwid-perfctr vtune") ||
           (command.get_program() == "jobfit" && !context.resources.request);
  });
}

void check_exclusive(LintContext& context, PerNodeRequest request) {
  const ResourceRequest& resources = context.resources;
  const auto types = context.nodes.types();
  const auto most_common = std::ranges::max_element(types, {}, &NodeType::count);
  const Bytes memory = types.empty() ? kGiB * 64 : most_common->memory;
  const int cores = types.empty() ? 16 : most_common->cores.value_or(16);
  const bool is_large_array = resources.array && resources.array->count >= kMinLargeArraySize;
  const std::string_view option = context.traits.exclusive_argument;
  if (resources.exclusive) {
    const bool is_small = resources.nodes == 1 && resources.cores * 4 <= cores &&
                          request.memory * 4 <= memory && !resources.all_host_memory &&
                          resources.gpus == 0;
    if (!is_large_array || !is_small) return;
    Diagnostic& diagnostic =
        context.report("exclusive_array", context.get_line(context.traits.exclusive_options),
                       fmt("Each of the {} elements takes a whole node, and asks for {}.",
                           resources.array->count, format_count(resources.cores, "core")),
                       fmt("Leave out {}.", option));
    // A job that requests neither cores nor memory may be meant to use the whole node.
    const bool has_cores_option = context.get_cores_line() != context.get_line("");
    if (is_measured(context) || (!resources.request && !has_cores_option &&
                                 context.parallelism > Parallelism::interpreter)) {
      diagnostic.severity = Severity::note;
    }
  } else if (!types.empty() && request.memory >= memory * 0.75 &&
             request.memory <= most_common->usable && request.cores < cores) {
    context.report(
        "exclusive_advised", context.get_line(*context.find_request_term()),
        fmt("The job takes {} of a node's {}. A neighbour that overruns can get it killed.",
            request.memory, memory),
        fmt("Consider {}.", option));
  } else if (!is_large_array && is_measured(context)) {
    context.report("exclusive_advised", context.get_line(""),
                   "The job is being measured, and may share its node with others.",
                   fmt("Consider {} for this run.", option));
  }
}

}  // namespace

void check_node_fit(LintContext& context) {
  const PerNodeRequest request = compute_min_node_request(context);
  check_queue(context);
  if (context.nodes.empty()) {
    check_round_size(context, request);
  } else if (!context.has_option(context.traits.cluster_option)) {
    check_nodes(context, request);
  }
  check_exclusive(context, request);
}

}  // namespace jobfit
