// Workloads whose peak memory is known by construction.
//
//   workloads NAME [MiB=256] [seconds=3]      (workloads --list prints the names)
//
// The last line of stdout is {"scenario", "true_peak_bytes", "cpu_seconds"}.
// The peak is anonymous plus shared memory of the whole process tree, each
// physical page once. It excludes page cache, page tables and the runtime's
// private pages (well under 1 MiB, plus a few pages for each fork or thread).

#include "primitives.hpp"

using namespace workloads;

namespace {

void print_ground_truth(const char* name, size_t peak) {
  std::printf("{\"scenario\":\"%s\",\"true_peak_bytes\":%zu,\"cpu_seconds\":%.4f}\n", name, peak,
              get_cpu_seconds() + detached_cpu_seconds);
}

// Returns 0 unless all of `text` is a number.
double parse_number(const char* text) {
  char* end = nullptr;
  const double value = std::strtod(text, &end);
  return *end == '\0' ? value : 0;
}

}  // namespace

int main(int argc, char** argv) {
  const std::string name = argc > 1 ? argv[1] : "";
  std::vector<Scenario> scenarios = get_basic_scenarios();
  scenarios.append_range(get_adversarial_scenarios());
  scenarios.append_range(get_shared_host_scenarios());
  if (name == "--list") {
    for (const Scenario& scenario : scenarios) std::puts(scenario.name);
    return 0;
  }
  scenarios.append_range(get_lab_scenarios());
  scenarios.push_back(get_neighbor_scenario());
  const double mebibytes = argc > 2 ? parse_number(argv[2]) : 256;
  const double seconds = argc > 3 ? parse_number(argv[3]) : 3;
  const bool is_valid =
      argc <= 4 && mebibytes >= 4 && mebibytes < 1e7 && seconds > 0 && seconds < 1e7;
  for (const Scenario& scenario : scenarios) {
    if (!is_valid || name != scenario.name) continue;
    print_ground_truth(scenario.name, scenario.run(static_cast<size_t>(mebibytes) * kMiB, seconds));
    return 0;
  }
  std::fprintf(stderr, "usage: %s NAME [MiB >= 4] [seconds > 0] | --list\n", argv[0]);
  return 2;
}
