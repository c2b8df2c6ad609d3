#pragma once

// Option handling shared by the commands that use a store.

#include "base/config.hpp"
#include "base/time.hpp"
#include "commands/command.hpp"

namespace jobfit {

struct StoreOption {
  std::optional<std::string> directory;

  Option make_option() { return {"--store", "DIR", "Where records are kept", &directory}; }

  // Loads the configuration, locates the store, and passes both to `action`.
  using Action = std::function<Result<int>(const Path&, const Config&)>;
  Result<int> open(const Action& action) const;

  // For read-only commands: fails if --store does not exist, so a typo is not an empty store.
  Result<int> open_existing(const Action& action) const;
};

// Loads the configuration for a command that also works without a store. Fails if `store_option`
// (--store) does not exist.
Result<Config> load_config_for_store(const std::optional<std::string>& store_option);

// Parses `text`, the value of a time option such as --since. `name` prefixes the error.
Result<std::optional<Timestamp>> parse_time_option(std::string_view name,
                                                   const std::optional<std::string>& text);

}  // namespace jobfit
