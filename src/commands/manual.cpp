#include "commands/all_commands.hpp"
#include "commands/manual_formats.hpp"
#include "render/terminal.hpp"

namespace jobfit {

Command make_manual_command() {
  const auto format = std::make_shared<std::string>();
  return {.name = "manual",
          .summary = "Print the reference to all commands, or a shell's completion script",
          .examples = "  source <(jobfit manual bash)\n  jobfit manual man | man -l -",
          .options = {{"FORMAT", "FORMAT", "What to write", format.get(),
                       list_enum_names<ManualFormat>(), true}},
          .action = [format]() -> Result<int> {
            get_stdout().print(
                render_manual(make_all_commands(), *parse_enum_name<ManualFormat>(*format)));
            return kExitSuccess;
          }};
}

}  // namespace jobfit
