#pragma once

#include <optional>
#include <string_view>

#include "base/bytes.hpp"

namespace jobfit::gridengine {

// K, M, G and T are powers of 1024, but k, m, g and t are powers of 1000.
std::optional<Bytes> parse_size(std::string_view text, Bytes default_unit);

}  // namespace jobfit::gridengine
