#include "schedulers/resource_syntax.hpp"

#include "base/format.hpp"
#include "schedulers/lsf/site.hpp"

namespace jobfit::lsf {
namespace {

std::string format_time(Seconds time) {
  const auto minutes = std::chrono::ceil<std::chrono::minutes>(time).count();
  return fmt("{}:{:02}", minutes / 60, minutes % 60);
}

// Each task is one core, unless an affinity section gives it more.
std::vector<OptionChange> make_core_changes(const Submission& submission, int cores,
                                            bool /*keeps_tasks*/) {
  const ResourceRequest& resources = submission.resources;
  if (resources.cores != resources.tasks) return {};
  std::vector changes{make_option_change(submission, "-n", std::to_string(cores))};
  const bool has_span = std::ranges::any_of(submission.options, [](const SubmitOption& option) {
    return option.key == "-R" && option.value.contains("span[");
  });
  if (cores > resources.cores && !has_span)
    changes.push_back({.key = "-R", .value = "span[hosts=1]"});
  return changes;
}

std::optional<std::string> format_core_options(const JobAttempt& job, int cores,
                                               MemoryRequest& /*memory_request*/) {
  // A job with several cores may already have a span section, and LSF rejects a second.
  return fmt("-n {}{}", cores, job.cores.get_reserved() == 1 ? " -R \"span[hosts=1]\"" : "");
}

// LSF rejects a job whose run limit exceeds JOB_RUNLIMIT_RATIO times its estimate.
std::optional<Seconds> get_min_estimate(Seconds limit, const Config& config) {
  const SiteRules site = read_site_rules(get_environment_variable, config);
  if (site.is_volclava) return std::nullopt;  // It has no -We.
  return site.run_limit_ratio > 0 ? limit / site.run_limit_ratio : Seconds();
}

}  // namespace

constinit const ResourceSyntax kResourceSyntax{.time_options = "-W",
                                               .conflicting_time_options = "-We",
                                               .estimate_option = "-We",
                                               .format_time = format_time,
                                               .make_core_changes = make_core_changes,
                                               .format_core_options = format_core_options,
                                               .get_min_estimate = get_min_estimate};

}  // namespace jobfit::lsf
