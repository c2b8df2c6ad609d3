#include "services/node_sizes.hpp"

#include "base/subprocess.hpp"
#include "schedulers/backend.hpp"
#include "store/node_cache.hpp"

namespace jobfit {

Result<Config> load_validated_config() {
  auto config = Config::load();
  if (!config) return config;
  if (const auto sizes = read_node_sizes(std::nullopt, *config); !sizes)
    return propagate_error(sizes);
  return config;
}

NodeSizes get_cached_node_sizes(std::optional<Scheduler> scheduler, const Config& config) {
  return read_node_sizes(scheduler, config).value_or(CachedNodeSizes()).sizes;
}

NodeSizes get_current_node_sizes(std::optional<Scheduler> scheduler, const Config& config) {
  const auto cached = read_node_sizes(scheduler, config).value_or(CachedNodeSizes());
  if (cached.is_fresh || !scheduler || detect_local_scheduler(config) != scheduler)
    return cached.sizes;

  // Rewriting the stale sizes first rate-limits queries to a scheduler that is down, and checks
  // that the cache is writable. Only jobfit-full can parse the listing, hence the subprocess.
  if (!write_node_sizes(*scheduler, cached.sizes, config)) return cached.sizes;
  std::error_code ignored;
  const Path executable = std::filesystem::read_symlink("/proc/self/exe", ignored);
  if (!capture_output({.arguments = {executable, "nodes"}, .timeout = Seconds(3)}))
    return cached.sizes;
  return get_cached_node_sizes(scheduler, config);
}

}  // namespace jobfit
