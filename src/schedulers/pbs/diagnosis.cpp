#include "schedulers/pbs/backend.hpp"
#include "schedulers/pbs/node_settings.hpp"

namespace jobfit::pbs {
namespace {

constexpr const char* kNoJobCgroups =
    "this host has no cgroups for jobs; if it is a login node, run doctor in a job too";

// Since 6.1.2, Torque samples `rss` in memory.stat instead of reading the high-water mark.
Diagnosis diagnose_torque(const NodeSettings& node) {
  const bool ignores_memory = node.ignores_memory();
  Diagnosis result;
  if (node.has_job_cgroups) {
    result.enforced = EnforcedMetric::cgroup_charge;
    result.facts = {
        {"Reports",
         "the largest sample of the cgroup's RSS, which misses spikes and tmpfs (before 6.1.2, the "
         "cgroup's high-water mark, with file cache)"},
        {"Kills", "when the cgroup reaches mem, and records only exit status 137"}};
  } else {
    result.enforced = ignores_memory ? EnforcedMetric::none : EnforcedMetric::rss_sum;
    result.facts = {{"Reports", kRssSumDescription},
                    {"Swap", "is not reported: vmem is address space"}};
    if (!ignores_memory)
      result.facts.push_back({"Kills", "on that sum only a job on several nodes, or through Moab"});
    result.findings.push_back(
        make_rss_sum_finding(kNoJobCgroups, "Build Torque with --enable-cgroups.", false));
    if (ignores_memory) {
      result.findings.push_back(
          make_not_enforced_finding("$ignmem is on in mom_priv/config", "Remove that line."));
    }
  }
  if (!ignores_memory) {
    result.facts.push_back({"Refuses",
                            "a process's allocations above pmem, or above mem on one node, touched "
                            "or not (RLIMIT_DATA)"});
  }
  return result;
}

Diagnosis diagnose_pro(const NodeSettings& node) {
  if (node.has_job_cgroups) {
    return {.facts = {{"Reports", "the cgroup's high-water mark, with file cache"},
                      {"Kills", "when the cgroup reaches mem, after dropping cache"}},
            .findings = {make_cache_counted_finding(
                "the figure is memory.max_usage_in_bytes",
                "No setting changes this: measure with `jobfit run`.")},
            .enforced = EnforcedMetric::cgroup_charge};
  }
  const bool kills_jobs = node.enforces_memory();
  Diagnosis result{.facts = {{"Reports", kRssSumDescription},
                             {"Swap", "is not reported: vmem is address space"}},
                   .findings = {make_rss_sum_finding(kNoJobCgroups, "Enable the pbs_cgroups hook.",
                                                     kills_jobs)}};
  if (node.mom_config.value_or("").empty()) {
    result.facts.push_back(
        {"Kills",
         "on that sum only if mom_priv/config, which could not be read, has $enforce mem"});
  } else if (kills_jobs) {
    result.enforced = EnforcedMetric::rss_sum;
  } else {
    result.enforced = EnforcedMetric::none;
    result.findings.push_back(make_not_enforced_finding("mom_priv/config lacks $enforce mem",
                                                        "Enable the pbs_cgroups hook."));
  }
  return result;
}

}  // namespace

Result<Diagnosis> diagnose_torque_site(const Path& cgroup_root) {
  return diagnose_torque(read_node_settings(Scheduler::torque, cgroup_root));
}

Result<Diagnosis> diagnose_pro_site(const Path& cgroup_root) {
  return diagnose_pro(read_node_settings(Scheduler::pbs_pro, cgroup_root));
}

}  // namespace jobfit::pbs
