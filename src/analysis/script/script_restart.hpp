#pragma once

// A running shell cannot become the child of a wrapper, so `jobfit measure` replaces it with a new
// shell that either restarts the script or resumes it after the measure line.

#include <optional>
#include <string>
#include <string_view>

namespace jobfit {

struct SplitScript {
  std::string before;  // Up to the `eval` of the measure line.
  std::string after;   // The rest of the script, padded so that its line numbers are unchanged.
};

// Absent if `script` has no measure line.
std::optional<SplitScript> split_at_measure_line(std::string_view script);

struct ScriptPrologue {
  std::string
      functions;         // The definitions whose closing brace ends their first line or starts one.
  std::string commands;  // Everything else, with unchanged line numbers.
};
ScriptPrologue separate_functions(std::string_view script);

// The first line of `commands` that has a different effect if it runs twice. If
// `allows_absolute_cd`, a change to an absolute directory counts as repeatable.
std::optional<int> find_unrepeatable_line(std::string_view commands, bool allows_absolute_cd);

}  // namespace jobfit
