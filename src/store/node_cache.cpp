#include "store/node_cache.hpp"

#include "base/host.hpp"
#include "base/text.hpp"
#include "schedulers/backend.hpp"

namespace jobfit {
namespace {

std::string format_header(Scheduler scheduler) {
  return fmt("jobfit nodes 1 {}", get_enum_name(scheduler));
}

// Clusters may share a home directory, so the default name identifies the cluster.
std::optional<Path> get_cache_path(Scheduler scheduler, const Config& config) {
  if (const auto configured = config.get<std::string>("nodes.cache")) return Path(*configured);
  std::string name = fmt("nodes-{}", get_enum_name(scheduler));
  if (const std::string key = get_backend(scheduler).read_cluster_key(get_environment_variable);
      !key.empty())
    name += fmt("-{:016x}", std::hash<std::string>()(key));
  return get_xdg_directory(XdgDirectory::cache).transform([&](const Path& directory) {
    return directory / name;
  });
}

}  // namespace

Result<CachedNodeSizes> read_node_sizes(std::optional<Scheduler> scheduler, const Config& config) {
  if (const auto lines = config.get<Config::List>("nodes.sizes")) {
    auto sizes = NodeSizes::parse_lines(*lines);
    if (!sizes) return make_error("nodes.sizes: {}", sizes.error().message);
    return CachedNodeSizes{std::move(*sizes), true};
  }
  if (!scheduler) return CachedNodeSizes();
  const auto file = get_cache_path(*scheduler, config);
  const std::string text = file ? read_file(*file, kMiB).value_or("") : "";
  const auto lines = split(trim(text), '\n');
  if (lines.empty() || lines.front() != format_header(*scheduler)) return CachedNodeSizes();
  auto sizes = NodeSizes::parse_lines(std::vector<std::string>(lines.begin() + 1, lines.end()));
  if (!sizes) return CachedNodeSizes();

  std::error_code error;
  const auto age = std::chrono::file_clock::now() - last_write_time(*file, error);
  const bool is_fresh = !error && age < std::chrono::hours(sizes->empty() ? 1 : 24);
  return CachedNodeSizes{std::move(*sizes), is_fresh};
}

Result<> write_node_sizes(Scheduler scheduler, const NodeSizes& sizes, const Config& config) {
  const auto file = get_cache_path(scheduler, config);
  if (!file) return make_error("cannot cache the node sizes: set nodes.cache or HOME");
  const std::string text =
      fmt("{}\n{}\n", format_header(scheduler), join(sizes.format_lines(), "\n"));
  return make_directory(absolute(*file).parent_path(), 0755).and_then([&] {
    return replace_file(*file, text, 0644, Sync::no);
  });
}

}  // namespace jobfit
