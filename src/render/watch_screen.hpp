#pragma once

#include "render/live_screen.hpp"
#include "services/live/watcher.hpp"

namespace jobfit {

ScreenLines render_watch_screen(const JobSnapshot& snapshot, size_t width, size_t height);

// "1.2 GiB of 4.0 GiB, peak 2.0 GiB, 0.9 of 2 cores, 3.5 h left"
std::string format_watch_line(const JobSnapshot& snapshot);

}  // namespace jobfit
