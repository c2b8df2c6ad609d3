#pragma once

#include <cstdio>
#include <span>
#include <string>
#include <string_view>

#include "base/result.hpp"

namespace jobfit {

// Output is laid out for this many columns.
inline constexpr size_t kTerminalWidth = 80;

enum class TextStyle { plain, bold, dim, success, warning, error };

// A standard stream. Colour is used only on a terminal, and never if NO_COLOR is set.
class Stream {
 public:
  explicit Stream(std::FILE* file);

  bool is_terminal() const { return is_terminal_; }
  std::string colorize(TextStyle style, std::string_view text) const;

  // Writes `text` verbatim: pass untrusted input through sanitize_text first.
  void print(std::string_view text) const;
  void print_line(std::string_view text = {}) const;

 private:
  std::FILE* file_;
  bool is_terminal_;
  bool use_color_;
};

const Stream& get_stdout();
const Stream& get_stderr();
Result<> flush_output();

// Prints "jobfit: MESSAGE" to stderr, sanitized.
void print_message(std::string_view message);

// Replaces control characters and invalid UTF-8, to prevent escape sequence injection.
std::string sanitize_text(std::string_view text);

// The column count of `text`, which must be sanitized.
size_t get_display_width(std::string_view text);

// Truncates `text` to `width` columns, ending in "…" if it was longer.
std::string truncate_text(std::string_view text, size_t width);

// Sanitizes `text` and wraps it at kTerminalWidth, with a hanging indent after `prefix`.
std::string wrap_text(std::string_view text, std::string_view prefix = {});

// A character for each value, from "▁" at 0 to "█" at `max_value`.
std::string format_sparkline(std::span<const double> values, double max_value);

// Fills `fraction` of `width` columns, in eighths of a column, and pads the rest.
std::string format_bar(double fraction, size_t width);

}  // namespace jobfit
