#pragma once

#include "base/file.hpp"

namespace jobfit {

// For a path that a user controls, where a FIFO would block and opening a device could have side
// effects. Absent unless `path` is a readable regular file of at most `max_size`.
std::optional<std::string> read_regular_file(const Path& path, Bytes max_size);

}  // namespace jobfit
