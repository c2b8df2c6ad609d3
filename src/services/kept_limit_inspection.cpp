#include "services/kept_limit_inspection.hpp"

#include <set>

#include "base/string_scanning.hpp"
#include "measure/proc_fs.hpp"
#include "schedulers/client.hpp"
#include "schedulers/kept_limit.hpp"
#include "services/doctor.hpp"
#include "services/hook/site_qualification.hpp"
#include "store/guard_registry.hpp"
#include "store/spool/spool.hpp"

namespace jobfit {
namespace {

// The nodes in the queues that the hooks cover, but without a current report from an agent.
Result<std::vector<std::string>> find_unguarded_nodes(Scheduler scheduler, const Path& store,
                                                      const Config& config) {
  const auto nodes = make_parse_settings(config).and_then(
      [&](const ParseSettings& settings) { return query_nodes(scheduler, settings); });
  if (!nodes) return propagate_error(nodes);
  const auto guarded_hosts = read_guard_reports({store}, GuardState::ready) |
                             std::views::transform(&GuardReport::host) |
                             std::ranges::to<std::set<std::string, std::less<>>>();
  const HookPolicy policy = HookPolicy::from_config(config);
  const auto is_covered = [&](std::string_view queue) { return policy.covers_queue(queue); };
  std::set<std::string> names;
  for (const Node& node : *nodes) {
    if (!guarded_hosts.contains(get_text_before(node.name, ".")) &&
        (node.queues.empty() || std::ranges::any_of(node.queues, is_covered)))
      names.insert(node.name);
  }
  return std::vector(std::from_range, names);
}

std::string describe_unguarded_nodes(const Result<std::vector<std::string>>& names) {
  constexpr size_t kMaxNameCount = 8;
  if (!names)
    return fmt("The nodes could not be compared with the agents: {}.", names.error().message);
  if (names->empty()) return "Every node has an agent.";
  return fmt(
      "No agent guards {}: {}{}. Nothing requeues a lowered job there. Start one, or limit "
      "hook.queues to the guarded nodes.",
      format_count(std::ssize(*names), "node"),
      join(std::span(*names).first(std::min(names->size(), kMaxNameCount)), ", "),
      names->size() > kMaxNameCount ? " and others" : "");
}

}  // namespace

std::optional<KeptLimitInspection> inspect_kept_limit(std::optional<Scheduler> scheduler,
                                                      const Config& config) {
  if (!scheduler) return std::nullopt;
  const HookPolicy policy = HookPolicy::from_config(config);
  ProcFs proc;
  const Path cgroup_root = find_memory_cgroup_root(proc);
  const auto store = locate_store(std::nullopt, config);
  KeptLimitInspection result{.changes = find_kept_limit_blockers(*scheduler, store, cgroup_root)};
  result.qualifies = result.changes.empty();
  result.is_limit_held =
      result.qualifies && policy.is_limit_kept && !get_traits(scheduler).has_separate_limit;
  const KeptLimitSupport* support = get_backend(*scheduler).kept_limit;
  if (support == nullptr) return result;

  if (!policy.is_limit_kept || policy.mode != HookMode::take_over) {
    result.changes.push_back(
        {"limit_not_kept", "The site has not turned it on.",
         policy.is_limit_kept ? fmt("hook.mode is {}", get_enum_name(policy.mode))
                              : "hook.keep_limit is not set",
         "Set hook.keep_limit = true and hook.mode = \"take_over\" in /etc/jobfit/config.toml, on "
         "the submitting hosts and the nodes."});
  }
  if (support->find_site_blockers != nullptr) {
    if (const auto blockers = support->find_site_blockers({}); !blockers && !result.qualifies) {
      result.notes.push_back(
          fmt("To check the scheduler's settings, run doctor as root on a node: {}.",
              blockers.error().message));
    }
  }
  if (result.qualifies)
    result.notes.push_back(
        describe_unguarded_nodes(find_unguarded_nodes(*scheduler, *store, config)));
  if (!support->requeue_permission.empty()) result.notes.emplace_back(support->requeue_permission);
  return result;
}

void adapt_diagnosis(Diagnosis& diagnosis, const KeptLimitInspection& inspection) {
  if (!inspection.is_limit_held) return;
  std::erase_if(diagnosis.findings,
                [](const Finding& finding) { return finding.code == "site_not_enforced"; });
  diagnosis.facts.push_back(
      {"jobfit agent", "ends a job whose true memory passes its owner's request"});
}

}  // namespace jobfit
