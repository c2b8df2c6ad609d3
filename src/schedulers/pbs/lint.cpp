#include "base/text.hpp"
#include "schedulers/option_parser.hpp"
#include "schedulers/pbs/backend.hpp"

namespace jobfit::pbs {
namespace {

// Checks the keys in select=2:ncpus=4 or nodes=2:ppn=4. Sites define their own, so only likely
// misspellings are reported.
void check_chunks(DiagnosticCollector& collector, const SubmitOption& option) {
  constexpr auto kChunkKeys = std::to_array<std::string_view>({"ncpus", "mpiprocs", "ompthreads"});
  for (const std::string_view chunk : split(option.value, '+')) {
    for (std::string_view field : split(chunk, ':')) {
      const std::string name = field.contains('=') ? to_lower(consume_until(field, '=')) : "";
      const std::string_view suggestion = find_closest_match(name, kChunkKeys);
      if (name == "walltime" || (name == "mem" && option.key == "nodes")) {
        Diagnostic& diagnostic = collector.report_invalid_line(
            "unknown_resource", option.line,
            fmt("{} is a resource of its own, and no part of {}=.", name, option.key),
            fmt("Put a comma before it, or give it a line: #PBS -l {}={}", name,
                name == "mem" ? field : "HH:MM:SS"));
        if (name == "mem") diagnostic.severity = Severity::note;  // Some sites accept it.
      } else if (!suggestion.empty() && suggestion != name &&
                 !contains_word(name, "ngpus gpus nmics mcpus")) {
        collector.report_invalid_line("unknown_resource", option.line,
                                      fmt("PBS has no standard resource {}.", name),
                                      fmt("Write {}.", suggestion));
      }
    }
  }
}

void check_resource(DiagnosticCollector& collector, const SubmitOption& option) {
  if (option.key.starts_with('-') || collector.is_invalid_line(option.line)) return;
  if (contains_word(option.key, "select nodes")) check_chunks(collector, option);
  if (contains_word(option.key, "ppn mpiprocs ompthreads")) {
    const SubmitOption* previous =
        &option == collector.submission.options.data() ? nullptr : &option - 1;
    Diagnostic& diagnostic = collector.report_invalid_line(
        "unknown_resource", option.line,
        fmt("{} is not a resource of its own: it is part of {}.", option.key,
            option.key == "ppn" ? "nodes=" : "select="),
        fmt("Join it on with a colon: {}=1:{}", option.key == "ppn" ? "nodes" : "select",
            format_option(option)));
    if (option.key != "ppn" && collector.submission.find_option("select") == nullptr)
      diagnostic.severity = Severity::note;
    if (previous != nullptr && previous->line == option.line && option.line > 0 &&
        previous->key == (option.key == "ppn" ? "nodes" : "select") && !previous->offsets.empty() &&
        !previous->value.contains('+') && !previous->value.contains(option.key)) {
      const size_t comma_offset = previous->offsets.back() + 1;
      if (collector.submission.script[comma_offset] == ',')
        diagnostic.edits = {{comma_offset, comma_offset + 1, ":"}};
    }
    return;
  }
  constexpr auto kStandardKeys =
      std::to_array<std::string_view>({"walltime", "select", "nodes", "ncpus"});
  collector.check_resource_name(option, kStandardKeys);
}

void check_mixed_styles(DiagnosticCollector& collector) {
  const SubmitOption* select = collector.submission.find_option("select");
  if (select == nullptr || collector.submission.scheduler != Scheduler::pbs_pro) return;
  for (const std::string_view key : {"nodes", "ncpus", "mem"}) {
    if (const SubmitOption* option = collector.submission.find_option(key)) {
      collector.report(
          "mixed_resource_styles", option->line,
          fmt("PBS refuses {} beside a select statement.", format_option(*option)),
          key == "nodes" ? "Remove it." : fmt("Give it for each chunk: select=...:{}=...", key));
    }
  }
}

void check_options(DiagnosticCollector& collector) {
  for (const SubmitOption& option : collector.submission.options) check_resource(collector, option);
  check_mixed_styles(collector);
}

void check_memory(DiagnosticCollector& collector) {
  const MemoryTerm* first = collector.find_request_term();
  if (first != nullptr && !collector.has_option("select")) collector.check_totals_agree(*first);
}

constexpr LintTraits kSharedTraits{
    .core_options = "select nodes ncpus procs",
    .node_options = "select nodes",
    .task_options = "procs -L",
    .exclusive_options = "place -n",
    .array_options = "-J -t",
    .resource_options = "nodes select ncpus walltime mem pmem vmem",
    .repeatable_options = "-v -W -m -M -q -L",
    .expanded_options = "-o -e -M -d -w -F",
    .chunk_option = "select",
    .time_option = "walltime",
    .directory_variable = "PBS_O_WORKDIR",
    .cores_variable = "PBS_NP",
    .allows_extra_arguments = true,
    .has_unitless_seconds = true,
    .check_options = check_options,
    .check_memory = check_memory,
};

}  // namespace

constinit const LintTraits kTorqueLintTraits = [] {
  LintTraits traits = kSharedTraits;
  traits.exclusive_argument = "-n";
  traits.index_variable = "PBS_ARRAYID";
  traits.threads_variable = "PBS_NUM_PPN";
  return traits;
}();

constinit const LintTraits kProLintTraits = [] {
  LintTraits traits = kSharedTraits;
  traits.exclusive_argument = "-l place=excl";
  traits.index_variable = "PBS_ARRAY_INDEX";
  traits.threads_variable = "NCPUS";
  // Some sites spread a job-wide ncpus over nodes.
  traits.may_spread_cores = [](const Submission& submission) {
    return submission.find_option("select") == nullptr &&
           submission.find_option("nodes") == nullptr;
  };
  traits.get_max_host_memory = [](const Submission& submission, const MemoryTerm&, const Config&) {
    return submission.resources.host_request;
  };
  return traits;
}();

}  // namespace jobfit::pbs
