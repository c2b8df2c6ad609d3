#include "measure/oom_kill_monitor.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "base/text.hpp"

namespace jobfit {

// "Out of memory: Killed process 12 (a)", or before Linux 5.1 "Kill process 12". With
// vm.oom_kill_allocating_task, the prefix is "Out of memory (oom_kill_allocating_task):".
std::optional<OomKillEvent> parse_oom_kill_event(std::string_view message) {
  const bool at_cgroup_limit = message.starts_with("Memory cgroup out of memory:");
  const std::string_view prefix = consume_until(message, ':');
  const bool is_global =
      prefix == "Out of memory" || prefix == "Out of memory (oom_kill_allocating_task)";
  if ((!at_cgroup_limit && !is_global) || !message.starts_with(" Kill")) return std::nullopt;
  const auto words = split_words(message);
  const auto pid = words.size() > 2 ? parse_number<pid_t>(words[2]) : std::nullopt;
  return pid.transform([&](pid_t victim) { return OomKillEvent{victim, at_cgroup_limit}; });
}

OomKillMonitor::OomKillMonitor()
    : kmsg_(open_file("/dev/kmsg", O_RDONLY | O_NONBLOCK).value_or(Fd())) {
  lseek(kmsg_.get(), 0, SEEK_END);
}

std::vector<OomKillEvent> OomKillMonitor::read_events() {
  std::vector<OomKillEvent> events;
  std::array<char, 8192> record;
  while (kmsg_) {
    const ssize_t length = read(kmsg_.get(), record.data(), record.size());
    if (length < 0 && errno == EPIPE) continue;  // Some records were overwritten.
    if (length <= 0) break;
    std::string_view text(record.data(), length);
    consume_until(text, ';');
    // With memory.oom.group, the kernel logs the victim twice.
    const auto event = parse_oom_kill_event(text);
    if (event && !std::ranges::contains(events, event->pid, &OomKillEvent::pid))
      events.push_back(*event);
  }
  return events;
}

}  // namespace jobfit
