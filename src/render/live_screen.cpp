#include "render/live_screen.hpp"

#include <unistd.h>

#include <condition_variable>
#include <ftxui/component/component.hpp>
#include <ftxui/component/screen_interactive.hpp>
#include <ftxui/screen/terminal.hpp>
#include <thread>

#include "base/host.hpp"

namespace jobfit {
namespace {

ftxui::Element make_element(const TextSpan& span) {
  using namespace ftxui;
  Element element = text(sanitize_text(span.text));
  if (span.style == TextStyle::bold) return bold(element);
  if (span.style == TextStyle::dim) return dim(element);
  if (span.style == TextStyle::plain || get_environment_variable("NO_COLOR")) return element;
  return color(span.style == TextStyle::success
                   ? Color::Green
                   : (span.style == TextStyle::warning ? Color::Yellow : Color::Red),
               element);
}

// Clips the output to the terminal's width and height.
ftxui::Element make_element(const ScreenRenderer& renderer) {
  const auto [width, height] = ftxui::Terminal::Size();
  ftxui::Elements rows;
  for (const ScreenLine& line : renderer(width, height) | std::views::take(height)) {
    ftxui::Elements parts{ftxui::text("")};
    size_t remaining_width = width;
    for (const TextSpan& span : line) {
      if (remaining_width == 0) break;
      const std::string truncated = truncate_text(sanitize_text(span.text), remaining_width);
      remaining_width -= std::min(get_display_width(truncated), remaining_width);
      parts.push_back(make_element(TextSpan{truncated, span.style}));
    }
    rows.push_back(ftxui::hbox(std::move(parts)));
  }
  return ftxui::vbox(std::move(rows));
}

}  // namespace

std::string align_left(std::string_view text, size_t width) {
  std::string truncated = truncate_text(sanitize_text(text), width);
  return truncated.append(width - std::min(get_display_width(truncated), width), ' ');
}

std::string align_right(std::string_view text, size_t width) {
  std::string truncated = truncate_text(sanitize_text(text), width);
  return truncated.insert(0, width - std::min(get_display_width(truncated), width), ' ');
}

bool is_interactive_terminal() {
  return get_stdout().is_terminal() && isatty(STDIN_FILENO) != 0 &&
         get_environment_variable("TERM") != "dumb";
}

void run_live_screen(std::function_ref<ScreenRenderer()> make_renderer, Seconds interval) {
  using ftxui::Event;
  ScreenRenderer renderer = make_renderer();
  auto screen = ftxui::ScreenInteractive::Fullscreen();
  screen.TrackMouse(false);
  const std::jthread sampling_thread([&](const std::stop_token& stop_token) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    while (!std::condition_variable_any().wait_for(lock, stop_token, interval,
                                                   [&] { return stop_token.stop_requested(); })) {
      screen.Post([&renderer, next = make_renderer()] { renderer = next; });
      screen.PostEvent(Event::Custom);
    }
  });
  screen.Loop(
      CatchEvent(ftxui::Renderer([&] { return make_element(renderer); }), [&](const Event& event) {
        const bool should_quit = event == Event::Character('q') || event == Event::Escape;
        if (should_quit) screen.Exit();
        return should_quit;
      }));
}

void print_lines(const ScreenLines& lines) {
  const Stream& stream = get_stdout();
  for (const ScreenLine& line : lines) {
    for (const TextSpan& span : line)
      stream.print(stream.colorize(span.style, sanitize_text(span.text)));
    stream.print_line();
  }
}

}  // namespace jobfit
