#include "base/text.hpp"
#include "schedulers/lsf/backend.hpp"
#include "schedulers/lsf/site.hpp"

namespace jobfit::lsf {
namespace {

std::string describe_units(const SiteRules& rules) {
  if (!rules.unit) return "are MB in rusage[mem=], but KB in -M";
  std::string name = to_string(*rules.unit).substr(2);  // "1 MiB"
  std::erase(name, 'i');
  return fmt("are {}{}", name, rules.accepts_units ? "" : ", and a size cannot have a unit");
}

std::string describe_limit_scope(const SiteRules& rules) {
  const auto scope = rules.get_limit_scope(false);
  if (scope == Scope::job) return "limits the sum over all of the job's hosts";
  if (scope == Scope::task) return "is multiplied by the tasks on each host, unless -hl is given";
  return scope ? "is passed to each process as RLIMIT_RSS"
               : "is set to limit both the job's sum and each host's cgroup";
}

// volclava has no cgroup accounting, and so none of the settings that would correct the sum.
void adapt_to_volclava(Diagnosis& diagnosis) {
  for (Finding& finding : diagnosis.findings) {
    if (finding.code == "site_not_enforced") {
      finding.fix = "Set LSB_JOB_MEMLIMIT=Y in lsf.conf.";
    } else {
      finding.evidence = "volclava has no cgroup accounting";
      finding.fix = "Measure jobs with `jobfit run` or `jobfit agent`.";
    }
  }
}

Diagnosis diagnose_settings(std::string_view lsf_conf, const SiteRules& rules) {
  const auto get_value = [&](std::string_view key) {
    return to_lower(find_setting(lsf_conf, key).value_or(""));
  };
  const auto is_enabled = [&](std::string_view key) { return get_value(key).starts_with('y'); };
  const bool enforces_memory = rules.has_cgroup_limit;
  const bool uses_cgroups = enforces_memory || is_enabled("LSF_LINUX_CGROUP_ACCT");
  Diagnosis result{.enforced =
                       uses_cgroups ? EnforcedMetric::cgroup_charge : EnforcedMetric::rss_sum};
  result.facts = {
      {"Reports", uses_cgroups ? "the cgroup's count, each page once" : kRssSumDescription},
      {"Kills", enforces_memory ? "when the cgroup reaches the limit, after dropping cache"
                                : "when a sample of the reported figure is above the limit"},
      {"Swap", uses_cgroups                        ? "is real swap"
               : is_enabled("EGO_PIM_SWAP_REPORT") ? "is address space less RSS, not real swap"
                                                   : "is address space, not real swap"},
      {"Bare numbers", describe_units(rules)},
      {"-M", describe_limit_scope(rules)}};
  if (!uses_cgroups) {
    result.findings.push_back(make_rss_sum_finding(
        "LSF_LINUX_CGROUP_ACCT is off",
        "Set LSF_PROCESS_TRACKING=Y and LSF_LINUX_CGROUP_ACCT=Y in lsf.conf.", true));
    result.findings.push_back(
        {"swap_is_address_space", "What LSF calls swap is address space, which alarms users.",
         fmt("EGO_PIM_SWAP_REPORT is {}", is_enabled("EGO_PIM_SWAP_REPORT") ? "on" : "off"),
         "EGO_PIM_SWAP_REPORT=Y only takes RSS off it; LSF_LINUX_CGROUP_ACCT=Y gives real swap."});
  }
  if (uses_cgroups && is_enabled("LSB_CGROUP_MEM_INCLUDE_CACHE")) {
    result.findings.push_back(make_cache_counted_finding(
        "LSB_CGROUP_MEM_INCLUDE_CACHE=Y", "Set LSB_CGROUP_MEM_INCLUDE_CACHE=N in lsf.conf."));
  }
  if (!enforces_memory && !rules.has_job_limit) {
    result.enforced = EnforcedMetric::none;
    result.facts[1].value = "never for memory: -M is left to the kernel, which ignores it";
    result.findings.push_back(make_not_enforced_finding(
        "none of LSB_RESOURCE_ENFORCE, LSB_JOB_MEMLIMIT and LSB_MEMLIMIT_ENFORCE is set",
        "Set LSB_RESOURCE_ENFORCE=\"memory\" in lsf.conf."));
  }
  if (rules.is_volclava) adapt_to_volclava(result);
  return result;
}

}  // namespace

Result<Diagnosis> diagnose_site(const Path& /*cgroup_root*/) {
  const std::string directory = get_environment_variable("LSF_ENVDIR").value_or("/etc");
  const Environment environment = [&](const char* name) {
    return std::string_view(name) == "LSF_ENVDIR" ? directory : get_environment_variable(name);
  };
  return read_file(Path(directory) / "lsf.conf").transform([&](std::string_view lsf_conf) {
    return diagnose_settings(lsf_conf, read_site_rules(environment, Config()));
  });
}

}  // namespace jobfit::lsf
