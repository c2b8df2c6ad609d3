#include <thread>

#include "commands/all_commands.hpp"
#include "render/watch_screen.hpp"

namespace jobfit {
namespace {

constexpr Seconds kPollInterval{0.5};

struct WatchOptions {
  WatchRequest request;
  std::optional<double> interval;
};

Result<int> print_until_ended(const Watcher& watcher, Seconds interval) {
  for (Instant next_print_time = now();;
       std::this_thread::sleep_for(std::min(interval, kPollInterval))) {
    const JobSnapshot snapshot = watcher();
    if (now() < next_print_time && !snapshot.ended) continue;
    next_print_time = now() + duration_cast<Instant::duration>(interval);
    get_stdout().print_line(
        fmt("{}  {}", format_duration(snapshot.elapsed), format_watch_line(snapshot)));
    if (const auto flushed = flush_output(); !flushed) return propagate_error(flushed);
    if (snapshot.ended) return kExitSuccess;
  }
}

Result<int> run_watch(const WatchOptions& options, const Watcher& watcher) {
  if (options.request.is_summary) {
    get_stdout().print_line(format_watch_line(watcher()));
  } else if (is_interactive_terminal() && !options.interval) {
    run_live_screen(
        [&]() -> ScreenRenderer {
          return [snapshot = watcher()](size_t width, size_t height) {
            return render_watch_screen(snapshot, width, height);
          };
        },
        kPollInterval);
  } else {
    return print_until_ended(watcher,
                             Seconds(std::clamp(options.interval.value_or(5), 0.1, 86400.0)));
  }
  return kExitSuccess;
}

}  // namespace

Command make_watch_command() {
  const auto options = std::make_shared<WatchOptions>();
  WatchRequest& request = options->request;
  return {
      .name = "watch",
      .summary = "Follow a running job's memory, live",
      .examples =
          "  jobfit watch           the job that this shell is in\n"
          "  jobfit watch 48213     a job, here or on other nodes, or a process\n"
          "  jobfit watch --line    one line, for tmux or a prompt",
      .options = {{"JOB", "JOB|PID", "A job id or process id", &request.target},
                  {"--pid", "PID", "Follow this process and its descendants", &request.pid},
                  {"--line", "", "Print one line, and exit", &request.is_summary},
                  {"--every", "SECONDS", "Print plain lines, this far apart", &options->interval},
                  {"--store", "DIR", "Where records are kept", &request.store}},
      .action = [options] {
        return Config::load()
            .and_then([&](const Config& config) { return open_watcher(options->request, config); })
            .and_then([&](const Watcher& watcher) { return run_watch(*options, watcher); });
      }};
}

}  // namespace jobfit
