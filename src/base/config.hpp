#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/enum_names.hpp"
#include "base/file.hpp"

namespace jobfit {

// The values of the keys in settings.hpp. They are validated on load, so a lookup cannot fail.
class Config {
 public:
  using List = std::vector<std::string>;
  using Value = std::variant<std::string, bool, double, Bytes, List>;

  // Loads only $JOBFIT_CONFIG if it is set; otherwise the site's file, overridden by the user's.
  static Result<Config> load();

  // Overrides the current settings with those in `toml`. `file_name` appears in error messages.
  Result<> merge(std::string_view toml, std::string_view file_name);

  // T is the alternative of Value that corresponds to the SettingType of `key`.
  template <class T>
  std::optional<T> get(std::string_view key) const {
    const auto found = values_.find(key);
    if (found == values_.end()) return std::nullopt;
    return std::get<T>(found->second);
  }

  List get_list(std::string_view key) const { return get<List>(key).value_or({}); }

  template <NamedEnum Enum>
  std::optional<Enum> get_enum(std::string_view key) const {
    return get<std::string>(key).and_then(parse_enum_name<Enum>);
  }

 private:
  std::map<std::string, Value, std::less<>> values_;
};

}  // namespace jobfit
