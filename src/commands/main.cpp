// The jobfit executable. Runs the core commands itself, and execs jobfit-full for all others.

#include <unistd.h>

#include <algorithm>

#include "base/file.hpp"
#include "commands/core_commands.hpp"
#include "render/terminal.hpp"
#include "services/gpu/gpu_probe.hpp"
#include "services/wrapper/task_wrapping.hpp"

int main(int argc, char** argv) {
  using namespace jobfit;
  run_gpu_probe_if_requested(std::span(argv, argc));
  exec_launcher(std::span(argv, argc));
  const std::vector<Command> commands = make_core_commands();
  const auto command =
      std::ranges::find(commands, std::string_view(argc > 1 ? argv[1] : ""), &Command::name);
  if (command != commands.end()) return dispatch_command({command, 1}, argc, argv);
  std::error_code ignored;  // Without /proc, the message below names the path that was tried.
  const Path bin_directory = std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path();
  const Path full_executable = bin_directory.parent_path() / "libexec/jobfit/jobfit-full";
  execv(full_executable.c_str(), argv);
  print_message(make_errno_error("cannot start {}", full_executable.native()).error().message);
  return kExitFailure;
}
