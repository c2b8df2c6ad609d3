#pragma once

#include <string>
#include <vector>

namespace jobfit {

// Expands a `list` such as "n[01-03,07],gpu1". Empty if it is malformed or exceeds the size limits.
std::vector<std::string> expand_hosts(std::string_view list);

}  // namespace jobfit
