#include "schedulers/slurm/site.hpp"

#include "base/text.hpp"

namespace jobfit::slurm {
namespace {

bool load_config_file(SiteSettings& site, const Path& file, int depth = 0) {
  const auto text = read_file(file);
  if (!text) return false;
  site.parse_config(*text);
  for (std::string_view line : split(*text, '\n')) {
    if (depth < 4 && equal_ignoring_case(consume_word(line), "include")) {
      load_config_file(site, file.parent_path() / consume_word(line), depth + 1);
    }
  }
  return true;
}

}  // namespace

void SiteSettings::parse_config(std::string_view text) {
  for (std::string_view line : split(text, '\n')) {
    line = consume_until(line, '#');
    if (!line.contains('=')) continue;
    const std::string key = to_lower(trim(consume_until(line, '=')));
    values_[key] = to_lower(trim(line));
  }
}

std::string_view SiteSettings::get_value(std::string_view key) const {
  const auto entry = values_.find(key);
  return entry == values_.end() ? std::string_view() : entry->second;
}

std::optional<SiteSettings> read_site_settings(const Environment& environment) {
  std::vector<Path> candidates{"/etc/slurm/slurm.conf", "/run/slurm/conf/slurm.conf",
                               "/etc/slurm-llnl/slurm.conf"};
  if (const auto configured_path = environment("SLURM_CONF")) candidates = {*configured_path};
  for (const Path& file : candidates) {
    SiteSettings site;
    if (!load_config_file(site, file)) continue;
    load_config_file(site, file.parent_path() / "cgroup.conf");
    return site;
  }
  return std::nullopt;
}

std::string read_cluster_name(const Environment& environment) {
  const auto site = read_site_settings(environment);
  return site ? std::string(site->get_value("clustername"))
              : environment("SLURM_CONF_SERVER").value_or("");
}

bool accounts_file_cache(const SiteSettings& site) {
  return site.has_value("jobacctgathertype", "cgroup") &&
         !site.has_value("jobacctgatherparams", "no_file_cache") &&
         !site.has_value("cgroupplugin", "v1");
}

std::optional<EnforcedMetric> get_enforcement(const SiteSettings& site) {
  const bool kills_by_polling = site.has_value("jobacctgatherparams", "overmemorykill") ||
                                site.has_value("memlimitenforce", "yes");
  if (kills_by_polling && site.has_value("jobacctgathertype", "linux")) {
    const bool once = site.has_value("jobacctgatherparams", "usepss") ||
                      site.has_value("jobacctgatherparams", "noshare");
    return once ? std::nullopt : std::optional(EnforcedMetric::rss_sum);
  }
  if (kills_by_polling && accounts_file_cache(site)) return EnforcedMetric::charge_with_cache;
  if (kills_by_polling ||
      (site.has_value("taskplugin", "cgroup") && site.has_value("constrainramspace", "yes"))) {
    return EnforcedMetric::cgroup_charge;
  }
  return site.get_value("selecttypeparameters").empty() && site.get_value("taskplugin").empty()
             ? std::nullopt
             : std::optional(EnforcedMetric::none);
}

}  // namespace jobfit::slurm
