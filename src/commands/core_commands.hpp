#pragma once

#include <vector>

#include "commands/command.hpp"

namespace jobfit {

Command make_run_command();
Command make_measure_command();
Command make_lint_command();
Command make_hook_command();
Command make_agent_command();

// The commands that need no shared library, and therefore start in a millisecond on any node.
std::vector<Command> make_core_commands();

}  // namespace jobfit
