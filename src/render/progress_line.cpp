#include "render/progress_line.hpp"

#include "base/time.hpp"
#include "render/terminal.hpp"

namespace jobfit {
namespace {

void show_progress(const std::future<void>& stop, const std::function<std::string()>& format_line) {
  constexpr Seconds kDelay{1};
  constexpr Seconds kInterval{0.2};
  constexpr std::string_view kClearLine = "\r\x1b[K";
  if (stop.wait_for(kDelay) == std::future_status::ready) return;
  do {
    get_stderr().print(fmt("{}{}", kClearLine, format_line()));
  } while (stop.wait_for(kInterval) != std::future_status::ready);
  get_stderr().print(kClearLine);
}

}  // namespace

// If no thread can be created, the task is deferred and never runs.
ProgressLine::ProgressLine(std::function<std::string()> format_line) {
  if (get_stderr().is_terminal())
    thread_ = std::async(show_progress, stop_.get_future(), std::move(format_line));
}

ProgressLine::~ProgressLine() { stop_.set_value(); }

}  // namespace jobfit
