#pragma once

// Splits scripts into lines, and applies edits that preserve all other bytes.

#include <string>
#include <string_view>
#include <vector>

namespace jobfit {

struct ScriptLine {
  int number = 0;
  size_t begin = 0;       // Its offset in the script.
  size_t next_begin = 0;  // The offset of the next line.
  std::string_view text;  // Without the LF or CRLF, or a byte order mark.
};

std::vector<ScriptLine> split_script_lines(std::string_view script);

// Replaces the bytes from `begin` up to `end`.
struct Edit {
  size_t begin = 0;
  size_t end = 0;
  std::string text;
};

// If edits overlap, only the one with the lowest offset is applied.
std::string apply_edits(std::string_view script, std::vector<Edit> edits);

}  // namespace jobfit
