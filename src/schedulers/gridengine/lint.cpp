#include "base/text.hpp"
#include "schedulers/gridengine/backend.hpp"

namespace jobfit::gridengine {
namespace {

void check_options(DiagnosticCollector& collector) {
  constexpr auto kStandardKeys = std::to_array<std::string_view>({"h_vmem", "mem_free"});
  for (const SubmitOption& option : collector.submission.options)
    collector.check_resource_name(option, kStandardKeys);
}

bool expands_variable(std::string_view key, std::string_view name) {
  return contains_word(key, "-o -e -i -wd -S") &&
         contains_word(name, "HOME USER JOB_ID JOB_NAME HOSTNAME TASK_ID");
}

}  // namespace

constinit const LintTraits kLintTraits{
    .core_options = "-pe",
    .task_options = "-pe",
    .exclusive_options = "exclusive excl",
    .array_options = "-t",
    .resource_options = "mem vmem h_vmem mem_free h_rt -pe",
    .repeatable_options = "-v -m -M -q -ac -hold_jid -adds -mods",
    .expanded_options = "-M",
    .time_option = "h_rt",
    .exclusive_argument = "-l exclusive=true",
    .index_variable = "SGE_TASK_ID",
    .directory_variable = "SGE_O_WORKDIR",
    .cores_variable = "NSLOTS",
    .threads_variable = "NSLOTS",
    .has_unitless_seconds = true,
    .has_decimal_units = true,
    .has_per_slot_limits = true,
    .check_options = check_options,
    .expands_variable = expands_variable,
};

}  // namespace jobfit::gridengine
