#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace jobfit {

// A function in the enum's namespace lists the serialised names, in enumerator order:
//   constexpr auto get_enum_names(Colour) { return std::array{"red", "green"}; }
template <class Enum>
concept NamedEnum = std::is_enum_v<Enum> && requires(Enum value) { get_enum_names(value); };

template <NamedEnum Enum>
inline constexpr auto kEnumNames = [] {
  std::array<std::string_view, get_enum_names(Enum{}).size()> names;
  std::ranges::copy(get_enum_names(Enum{}), names.begin());
  return names;
}();

template <NamedEnum Enum>
constexpr std::string_view get_enum_name(Enum value) {
  return kEnumNames<Enum>[std::to_underlying(value)];
}

template <NamedEnum Enum>
std::vector<std::string> list_enum_names() {
  return {kEnumNames<Enum>.begin(), kEnumNames<Enum>.end()};
}

template <NamedEnum Enum>
constexpr std::optional<Enum> parse_enum_name(std::string_view name) {
  const auto found = std::ranges::find(kEnumNames<Enum>, name);
  if (found == kEnumNames<Enum>.end()) return std::nullopt;
  return static_cast<Enum>(found - kEnumNames<Enum>.begin());
}

}  // namespace jobfit
