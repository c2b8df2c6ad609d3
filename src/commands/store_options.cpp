#include "commands/store_options.hpp"

#include <cmath>

#include "base/host.hpp"
#include "base/local_time.hpp"
#include "services/maintenance/store_maintenance.hpp"
#include "services/node_sizes.hpp"
#include "store/spool/spool.hpp"

namespace jobfit {

Result<int> StoreOption::open(const Action& action) const {
  return load_validated_config().and_then([&](const Config& config) {
    return locate_store(directory, config).and_then([&](const Path& store) {
      return action(store, config);
    });
  });
}

Result<int> StoreOption::open_existing(const Action& action) const {
  return open([&](const Path& store, const Config& config) {
    return (directory ? check_store_exists(store) : Result<>()).and_then([&] {
      return action(store, config);
    });
  });
}

Result<Config> load_config_for_store(const std::optional<std::string>& store_option) {
  return (store_option ? check_store_exists(expand_tilde(*store_option)) : Result<>())
      .and_then(load_validated_config);
}

Result<std::optional<Timestamp>> parse_time_option(std::string_view name,
                                                   const std::optional<std::string>& text) {
  if (!text) return std::nullopt;
  const auto time = parse_time_argument(*text, floor<std::chrono::seconds>(now()));
  if (!time) return make_error("{}: {}", name, time.error().message);
  return *time;
}

}  // namespace jobfit
