#pragma once

// Puts a wrapper around each task that srun or mpirun starts outside the measured process tree.

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/file.hpp"

namespace jobfit {

// The path of bin/jobfit, also from jobfit-full.
Path get_wrapper_path();

// Inserts `jobfit run` with `run_options` before the task's program in `command`, a launcher's
// command line. Returns `command` unchanged if that is unnecessary or might break the launch.
std::vector<std::string> wrap_tasks(std::vector<std::string> command,
                                    std::span<const std::string> run_options);

// Prepends to PATH the links through which a script's launchers reach `exec_launcher`.
void add_launchers_to_path();

// If `arguments` invoke one of those links, executes the real launcher with wrapped tasks.
void exec_launcher(std::span<char*> arguments);

}  // namespace jobfit
