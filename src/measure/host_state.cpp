#include "measure/host_state.hpp"

#include <unistd.h>

#include <set>

#include "base/text.hpp"

namespace jobfit {
namespace {

std::optional<double> parse_first_number(std::string_view text) {
  return parse_number<double>(consume_word(text));
}

}  // namespace

std::optional<HostMemory> parse_meminfo(std::string_view text) {
  const auto get_size = [&](std::string_view key) {
    return kKiB * find_keyed_number(text, key).value_or(0);
  };
  if (!find_keyed_number(text, "MemTotal:") || !find_keyed_number(text, "MemFree:"))
    return std::nullopt;
  // MemAvailable exists since Linux 3.14.
  const Bytes available =
      find_keyed_number(text, "MemAvailable:")
          ? get_size("MemAvailable:")
          : get_size("MemFree:") + get_size("Active(file):") + get_size("Inactive(file):");
  return HostMemory{get_size("MemTotal:"), available, get_size("SwapTotal:"),
                    get_size("SwapFree:")};
}

double read_load_average(ProcFs& proc) {
  return parse_first_number(proc.read_text("loadavg")).value_or(0);
}

int count_physical_cores(ProcFs& proc) {
  std::set<std::string> cores;
  std::string socket;
  int thread_count = 0;
  proc.for_each_line("cpuinfo", [&](std::string_view line) {
    const std::string_view key = trim(consume_until(line, ':'));
    if (key == "processor") ++thread_count;
    if (key == "physical id") socket = line;
    if (key == "core id") cores.insert(socket + std::string(line));
  });
  return cores.empty() ? std::max(thread_count, 1) : static_cast<int>(cores.size());
}

Seconds get_process_age(ProcFs& proc, std::uint64_t start_time) {
  const double start_seconds =
      static_cast<double>(start_time) / static_cast<double>(sysconf(_SC_CLK_TCK));
  return Seconds(
      std::max(parse_first_number(proc.read_text("uptime")).value_or(0) - start_seconds, 0.0));
}

}  // namespace jobfit
