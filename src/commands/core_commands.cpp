#include "commands/core_commands.hpp"

namespace jobfit {

std::vector<Command> make_core_commands() {
  return {make_run_command(), make_measure_command(), make_lint_command(), make_hook_command(),
          make_agent_command()};
}

}  // namespace jobfit
