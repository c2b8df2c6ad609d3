#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/time.hpp"
#include "render/terminal.hpp"

namespace jobfit {

struct TextSpan {
  std::string text;  // Sanitized on output.
  TextStyle style = TextStyle::plain;
};
using ScreenLine = std::vector<TextSpan>;
using ScreenLines = std::vector<ScreenLine>;

// Both truncate or pad `text` to exactly `width` columns.
std::string align_left(std::string_view text, size_t width);
std::string align_right(std::string_view text, size_t width);

// Renders one snapshot for a terminal of `width` columns and `height` rows.
using ScreenRenderer = std::function<ScreenLines(size_t width, size_t height)>;

// Whether stdin and stdout are both terminals, and TERM is not "dumb".
bool is_interactive_terminal();

// Runs a full-screen display until q is pressed. `make_renderer` is called on another thread
// after each `interval`, and may block.
void run_live_screen(std::function_ref<ScreenRenderer()> make_renderer, Seconds interval);

void print_lines(const ScreenLines& lines);

}  // namespace jobfit
