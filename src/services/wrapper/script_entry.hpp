#pragma once

#include <string>
#include <vector>

#include "base/result.hpp"

namespace jobfit {

// The shell code with which the calling script replaces itself by `jobfit run --script`, with
// `run_options`, around a new shell that continues the script. Empty if it is already measured.
// Fails if the script cannot continue unchanged in a new shell.
Result<std::string> make_script_entry_code(std::vector<std::string> run_options);

}  // namespace jobfit
