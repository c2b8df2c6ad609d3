#include "services/hook/site_qualification.hpp"

#include "schedulers/kept_limit.hpp"
#include "store/guard_registry.hpp"
#include "store/spool/spool.hpp"

namespace jobfit {

std::vector<Finding> find_kept_limit_blockers(Scheduler scheduler, const Result<Path>& store,
                                              const Path& cgroup_root) {
  const KeptLimitSupport* support = get_backend(scheduler).kept_limit;
  if (support == nullptr) {
    return {{"site_cannot_keep_limits", "A job's request is always its limit.",
             fmt("jobfit has no submission hook for {}", get_display_name(scheduler))}};
  }
  std::vector<Finding> blockers;
  if (support->find_site_blockers != nullptr)
    blockers = support->find_site_blockers(cgroup_root).value_or(blockers);
  const auto read_reports = [&](GuardState state) {
    return store ? read_guard_reports({*store}, state, 1) : std::vector<GuardReport>();
  };
  if (const auto blocked = read_reports(GuardState::blocked); !blocked.empty()) {
    blockers.push_back({"node_not_qualified", "A node does not qualify.",
                        fmt("the agent on {} says so", blocked.front().host),
                        blocked.front().reason});
  } else if (read_reports(GuardState::ready).empty()) {
    blockers.push_back(
        {"site_not_guarded", "No agent guards the nodes.",
         fmt("none has reported to {} in the last {}", store.value_or("a store").native(),
             format_approx_duration(kGuardReportInterval * 3)),
         "Run `jobfit agent` on every node, with hook.keep_limit = true and the site's store."});
  }
  return blockers;
}

HookPolicy load_hook_policy(Scheduler scheduler, const Config& config,
                            const std::optional<std::string>& store_override) {
  HookPolicy policy = HookPolicy::from_config(config);
  policy.is_limit_kept =
      policy.is_limit_kept &&
      find_kept_limit_blockers(scheduler, locate_store(store_override, config)).empty();
  return policy;
}

}  // namespace jobfit
