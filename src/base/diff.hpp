#pragma once

#include <string>
#include <string_view>

namespace jobfit {

// The format of `diff -u`, for `patch`; empty if the texts are equal. Designed for a few small
// changes: after a large change the diff is valid, but not minimal.
std::string format_unified_diff(std::string_view old_text, std::string_view new_text,
                                std::string_view file_name);

}  // namespace jobfit
