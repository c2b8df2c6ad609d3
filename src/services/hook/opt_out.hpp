#pragma once

// How a job's owner prevents the hooks and `resize` from changing its request.

#include <algorithm>

#include "base/format.hpp"
#include "schedulers/hook_protocol.hpp"

namespace jobfit {

inline constexpr const char* kOptOutVariable = "JOBFIT_KEEP";

// `attributes` has the job's other texts: the values of its options, and lists of its variables.
bool has_opt_out(std::string_view script, std::ranges::input_range auto&& attributes) {
  const std::string assignment = fmt("{}=", kOptOutVariable);
  return script.contains(kOptOutMarker) ||
         std::ranges::any_of(attributes, [&](std::string_view text) {
           return text.contains(kOptOutMarker) || text.contains(assignment);
         });
}

}  // namespace jobfit
