#pragma once

#include <map>
#include <optional>
#include <string>

#include "base/host.hpp"
#include "model/job_attempt.hpp"

namespace jobfit::slurm {

// The settings of slurm.conf and cgroup.conf, in lower case since Slurm is case-insensitive.
class SiteSettings {
 public:
  // `text` is either file, or the output of `scontrol show config`. Later values override.
  void parse_config(std::string_view text);

  std::string_view get_value(std::string_view key) const;
  bool has_value(std::string_view key, std::string_view substring) const {
    return get_value(key).contains(substring);
  }

 private:
  std::map<std::string, std::string, std::less<>> values_;
};

// Reads $SLURM_CONF or the default paths, and the files that they include.
std::optional<SiteSettings> read_site_settings(const Environment& environment);

// ClusterName, or else the address of a controller that supplies the configuration.
std::string read_cluster_name(const Environment& environment);

// Whether Slurm's usage values may include page cache, as memory.current of cgroup v2 does.
bool accounts_file_cache(const SiteSettings& site);

// Returns nullopt if polling counts shared pages once, which no EnforcedMetric describes.
std::optional<EnforcedMetric> get_enforcement(const SiteSettings& site);

}  // namespace jobfit::slurm
