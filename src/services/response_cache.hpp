#pragma once

#include <functional>
#include <string>

#include "base/result.hpp"
#include "base/time.hpp"

namespace jobfit {

// Calls `query` at most once in `max_age` for each `key`, across the user's processes on this host,
// and otherwise returns its last result or error. Without a writable cache it always calls `query`.
Result<std::string> get_cached_response(std::string_view key, Seconds max_age,
                                        std::function_ref<Result<std::string>()> query);

}  // namespace jobfit
