#pragma once

#include "base/file.hpp"

namespace jobfit {

// Writes the output of an option such as --html. A regular file is replaced atomically, since all
// ranks may name the same `file`. A device or pipe is written directly.
Result<> write_output(const Path& file, std::string_view text);

}  // namespace jobfit
