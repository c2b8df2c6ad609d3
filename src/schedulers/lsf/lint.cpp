#include "base/text.hpp"
#include "schedulers/lsf/backend.hpp"
#include "schedulers/lsf/site.hpp"
#include "schedulers/option_parser.hpp"

namespace jobfit::lsf {
namespace {

void check_requirement(DiagnosticCollector& collector, const SubmitOption& option) {
  if (collector.is_invalid_line(option.line)) return;
  const auto report_error = [&](const std::string& message, std::string fix) {
    collector.report_invalid_line("bad_requirement", option.line, message, std::move(fix));
  };
  const std::string_view value = option.value;
  if (std::ranges::count(value, '[') != std::ranges::count(value, ']')) {
    report_error(fmt("The brackets of \"{}\" do not match.", value),
                 "Close each [, and quote a requirement that has spaces.");
    return;
  }
  constexpr auto kSections =
      std::to_array<std::string_view>({"select", "rusage", "span", "order", "same", "affinity"});
  for (std::string_view rest = value; rest.contains('[');) {
    std::string_view name = trim(consume_until(rest, '['));
    name.remove_prefix(name.find_last_of(" {&") + 1);
    const std::string_view contents = trim(consume_until(rest, ']'));
    const std::string_view suggestion = find_closest_match(name, kSections);
    if (!suggestion.empty() && suggestion != name) {
      report_error(fmt("LSF has no section {}[].", name),
                   fmt("Write {}[{}].", suggestion, contents));
    } else if (name == "span" &&
               !contains_word(get_leading_identifier(contents), "hosts ptile block stripe gtile")) {
      report_error(fmt("LSF cannot read span[{}].", contents),
                   "Write span[hosts=1] or span[ptile=N].");
    } else if (name == "rusage" &&
               (contents.starts_with("mem>") || contents.starts_with("memory="))) {
      report_error(fmt("LSF cannot read rusage[{}].", contents), "Write rusage[mem=SIZE].");
    }
  }
}

void check_requirements(DiagnosticCollector& collector) {
  const SubmitOption* previous = nullptr;
  for (const SubmitOption& option : collector.submission.options) {
    if (option.key != "-R") continue;
    check_requirement(collector, option);
    if (previous != nullptr && previous->source == option.source && is_volclava()) {
      collector.report("bad_requirement", option.line, "volclava accepts only one -R.",
                       fmt("Write -R \"{} {}\".", previous->value, option.value));
    }
    previous = &option;
  }
}

OptionChange make_single_host_change(const Submission& submission) {
  const SubmitOption* option = submission.find_option("-R");
  if (option == nullptr || !is_volclava()) return {.key = "-R", .value = "span[hosts=1]"};
  return {option - submission.options.data(), "-R", "span[hosts=1] " + option->value};
}

const SubmitOption* find_memory_selection(const Submission& submission) {
  const auto match = std::ranges::find_if(submission.options, [](const SubmitOption& option) {
    return option.key == "-R" && (option.value.contains("mem>") || option.value.contains("mem >"));
  });
  return match == submission.options.end() ? nullptr : &*match;
}

void check_memory(DiagnosticCollector& collector) {
  if (const MemoryTerm* first = collector.find_request_term()) collector.check_totals_agree(*first);
  if (!collector.lacks_memory_request()) return;
  if (const MemoryTerm* limit = collector.find_limit_term()) {
    collector
        .report("memory_not_reserved", collector.get_line(*limit),
                fmt("{} is a limit. Whether it is also reserved depends on the site.",
                    collector.format_term(*limit)),
                fmt("Add -R \"rusage[mem={}]\".", limit->text))
        .severity = Severity::note;
  } else if (const SubmitOption* selection = find_memory_selection(collector.submission)) {
    collector.report("memory_not_reserved", selection->line,
                     "This picks a host with free memory, but reserves none of it.",
                     "Add -R \"rusage[mem=SIZE]\".");
  }
}

std::optional<Bytes> get_host_allowance(const Submission& submission, const MemoryTerm& term,
                                        const Config& config) {
  const bool may_be_per_task = config.get<std::string>("lsf.reserve_per") != "host";
  return term.size * (may_be_per_task ? submission.resources.host_cores : 1);
}

}  // namespace

constinit const LintTraits kLintTraits{
    .core_options = "-n",
    .node_options = "-n",
    .task_options = "-n",
    .exclusive_options = "-x",
    .array_options = "-J",
    .resource_options = "-n -M -W",
    .repeatable_options = "-R -f -a -data -m -ext",
    .expanded_options = "-E -Ep -env -cwd -outdir -u",
    .output_options = "-o -oo -e -eo",
    .appending_options = "-o -e",
    .exclusive_argument = "-x",
    .index_variable = "LSB_JOBINDEX",
    .directory_variable = "LS_SUBCWD",
    .cores_variable = "LSB_DJOB_NUMPROC",
    .threads_variable = "LSB_DJOB_NUMPROC",
    .element_placeholders = "I",
    .allows_extra_arguments = true,
    .has_per_slot_limits = true,
    .check_values = check_requirements,
    .check_memory = check_memory,
    .has_unparsed_memory =
        [](const DiagnosticCollector& collector) {
          return find_memory_selection(collector.submission) != nullptr;
        },
    .get_single_host_change =
        [](const Submission& submission) {
          return std::optional(make_single_host_change(submission));
        },
    .get_max_host_memory = get_host_allowance,
};

}  // namespace jobfit::lsf
