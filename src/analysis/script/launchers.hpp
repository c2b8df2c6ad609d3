#pragma once

#include <optional>
#include <span>
#include <string>

namespace jobfit {

// The index in `arguments` of the program that srun, mpirun or mpiexec starts as each task. Absent
// for any other command, and wherever a wrapper before that program might break the launch: after
// an unknown option, in a container, or with several programs.
std::optional<size_t> find_task_index(std::span<const std::string> arguments);

}  // namespace jobfit
