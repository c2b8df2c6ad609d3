#include "base/subprocess.hpp"
#include "base/text.hpp"
#include "schedulers/slurm/backend.hpp"
#include "schedulers/slurm/site.hpp"

namespace jobfit::slurm {
namespace {

void diagnose_accounting(const SiteSettings& site, Diagnosis& result) {
  const bool once = site.has_value("jobacctgatherparams", "usepss") ||
                    site.has_value("jobacctgatherparams", "noshare");
  if (site.has_value("jobacctgathertype", "linux")) {
    result.facts.push_back({"Reports", once ? "a sampled sum in which shared pages are not repeated"
                                            : kRssSumDescription});
    if (once) return;
    result.findings.push_back(make_rss_sum_finding(
        "JobAcctGatherType=jobacct_gather/linux, without UsePss",
        "Set JobAcctGatherType=jobacct_gather/cgroup, or add UsePss to JobAcctGatherParams.",
        result.enforced == EnforcedMetric::rss_sum));
  } else if (site.has_value("jobacctgathertype", "cgroup")) {
    result.facts.push_back({"Reports", "the cgroup's count, each page once"});
    if (!accounts_file_cache(site)) return;
    result.findings.push_back(make_cache_counted_finding(
        "JobAcctGatherType=jobacct_gather/cgroup does so under cgroup v2, in recent versions",
        "From Slurm 25.11, add no_file_cache to JobAcctGatherParams."));
  } else {
    result.facts.push_back({"Reports", "no memory use at all"});
    result.findings.push_back(
        {"site_no_accounting", "Nobody can see what a job used, unless it ran under `jobfit run`.",
         "JobAcctGatherType is not set", "Set JobAcctGatherType=jobacct_gather/cgroup."});
  }
}

void diagnose_limits(const SiteSettings& site, Diagnosis& result) {
  const double allowed_percent =
      parse_number<double>(site.get_value("allowedramspace")).value_or(100);
  const bool uses_cgroups = result.enforced == EnforcedMetric::cgroup_charge &&
                            site.has_value("constrainramspace", "yes");
  if (result.enforced == EnforcedMetric::none) {
    result.facts.push_back({"Kills", "never for memory"});
    result.findings.push_back(make_not_enforced_finding(
        "neither ConstrainRAMSpace=yes with task/cgroup, nor OverMemoryKill",
        "Set TaskPlugin=task/cgroup, and ConstrainRAMSpace=yes in cgroup.conf."));
    return;
  }
  result.facts.push_back(
      {"Kills", uses_cgroups
                    ? fmt("when the cgroup reaches {:g}% of the request, after dropping cache",
                          allowed_percent)
                    : "when a sample of the reported figure is above the request"});
  if (!uses_cgroups) return;
  if (allowed_percent <= 100) {
    result.findings.push_back(
        {"site_no_headroom",
         "The limit leaves no room above the request, so users pad their requests.",
         fmt("AllowedRAMSpace={:g}", allowed_percent), "Set AllowedRAMSpace=110 in cgroup.conf."});
  }
  result.facts.push_back({"Swap", site.has_value("constrainswapspace", "yes")
                                      ? "is limited along with memory"
                                      : "is not limited: where a node has some, a job at its limit "
                                        "swaps instead of being killed"});
}

Diagnosis diagnose_settings(const SiteSettings& site) {
  Diagnosis result{.enforced = get_enforcement(site)};
  diagnose_accounting(site, result);
  std::string_view frequency = site.get_value("jobacctgatherfrequency");
  if (const size_t task_offset = frequency.find("task="); task_offset != std::string_view::npos)
    frequency.remove_prefix(task_offset + 5);
  const int interval_seconds = parse_number<int>(consume_until(frequency, ',')).value_or(30);
  result.facts.push_back(
      {"Samples", interval_seconds > 0
                      ? fmt("every {} s, so shorter spikes may be missed", interval_seconds)
                      : "only at the end"});
  diagnose_limits(site, result);
  if (!site.has_value("selecttypeparameters", "memory")) {
    result.findings.push_back(
        {"site_memory_not_reserved", "Memory requests reserve nothing, so nodes can be overfilled.",
         "SelectTypeParameters does not name memory", "Set SelectTypeParameters=CR_Core_Memory."});
  }
  if (parse_number<int>(
          site.get_value("vsizefactor").substr(0, site.get_value("vsizefactor").find(' '))) > 0) {
    result.findings.push_back(
        {"site_limits_address_space",
         "Address space is limited, which stops programs that reserve much and touch little.",
         fmt("VSizeFactor={}", site.get_value("vsizefactor")), "Set VSizeFactor=0."});
  }
  return result;
}

}  // namespace

Result<Diagnosis> diagnose_site(const Path& /*cgroup_root*/) {
  if (const auto site = read_site_settings(get_environment_variable))
    return diagnose_settings(*site);
  // In configless mode, only the controller has the configuration.
  return capture_output({.arguments = {"scontrol", "show", "config"}, .timeout = Seconds(10)})
      .transform([](const std::string& text) {
        SiteSettings site;
        site.parse_config(text);
        return diagnose_settings(site);
      });
}

}  // namespace jobfit::slurm
