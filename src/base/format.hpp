#pragma once

#include <format>
#include <string>
#include <string_view>

namespace jobfit {

std::string format_type_erased(std::string_view pattern, std::format_args arguments);

// std::format, instantiated once: a direct call adds seconds to the build time of each file.
template <class... Arguments>
std::string fmt(std::format_string<const Arguments&...> pattern, const Arguments&... arguments) {
  return format_type_erased(pattern.get(), std::make_format_args(arguments...));
}

}  // namespace jobfit
