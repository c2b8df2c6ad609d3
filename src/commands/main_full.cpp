#include "commands/all_commands.hpp"
#include "services/gpu/gpu_probe.hpp"

int main(int argc, char** argv) {
  jobfit::run_gpu_probe_if_requested(std::span(argv, argc));
  return jobfit::dispatch_command(jobfit::make_all_commands(), argc, argv);
}
