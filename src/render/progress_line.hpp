#pragma once

#include <functional>
#include <future>
#include <string>

namespace jobfit {

// If stderr is a terminal, shows a line there from one second after its construction, and erases it
// on destruction. `format_line` is called on another thread.
class ProgressLine {
 public:
  explicit ProgressLine(std::function<std::string()> format_line);
  ~ProgressLine();

 private:
  std::promise<void> stop_;
  std::future<void> thread_;
};

}  // namespace jobfit
