#pragma once

// A pattern matches a part of one line, ignoring case. Its special elements are:
//   *         any text
//   ^         the start of a message: that of the line, or the end of a prefix such as "[rank0]: "
//   $         the end of the line
//   {size}    the size of an allocation, with its unit
//   {limit}   the value of a limit, with its unit
//   {size:M}  the same, in the given unit if the text has none. W is a word of eight bytes

#include <optional>
#include <string_view>

#include "base/bytes.hpp"

namespace jobfit {

struct PatternMatch {
  size_t begin = 0;  // Offsets in the line.
  size_t end = 0;
  std::optional<Bytes> size;
  std::optional<Bytes> limit;
};

std::optional<PatternMatch> match_pattern(std::string_view pattern, std::string_view line);

// The longest literal part of `pattern`, which every match contains.
std::string_view get_longest_literal(std::string_view pattern);

}  // namespace jobfit
