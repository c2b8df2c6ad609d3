#pragma once

// The dashboard as one HTML page, which web/build.mjs bundles.

#include <string_view>

namespace jobfit {

inline constexpr std::string_view kPageDataPlaceholder = "{{data}}";
inline constexpr std::string_view kTimeZonePlaceholder = "{{time_zone}}";

// Contains kTimeZonePlaceholder and then kPageDataPlaceholder once, before the page's script.
std::string_view get_page_template();

// Allows only the page's own script and style, by hash.
std::string_view get_content_security_policy();

}  // namespace jobfit
