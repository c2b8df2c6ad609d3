#include "schedulers/resource_syntax.hpp"

#include "base/format.hpp"

namespace jobfit::gridengine {
namespace {

// The name of a parallel environment is site-specific, so none is added.
std::vector<OptionChange> make_core_changes(const Submission& submission, int cores,
                                            bool /*keeps_tasks*/) {
  if (submission.find_option("-pe") == nullptr) return {};
  return {make_option_change(submission, "-pe", std::to_string(cores))};
}

std::optional<std::string> format_core_options(const JobAttempt& /*job*/, int cores,
                                               MemoryRequest& /*memory_request*/) {
  return fmt("-pe smp {}", cores);
}

}  // namespace

constinit const ResourceSyntax kResourceSyntax{
    .time_options = "h_rt s_rt",
    .core_assumption = "In place of smp, use this site's parallel environment for one host.",
    .format_time = format_clock_time,
    .make_core_changes = make_core_changes,
    .format_core_options = format_core_options};

}  // namespace jobfit::gridengine
