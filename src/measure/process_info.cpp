#include "measure/process_info.hpp"

#include "base/format.hpp"
#include "base/string_scanning.hpp"

namespace jobfit {

std::vector<std::string> read_process_arguments(ProcFs& proc, pid_t pid) {
  std::vector<std::string> arguments;
  for (std::string_view rest = proc.read_text(fmt("{}/cmdline", pid)); !rest.empty();)
    arguments.emplace_back(consume_until(rest, '\0'));
  return arguments;
}

std::string read_process_variable(ProcFs& proc, pid_t pid, std::string_view name) {
  return std::string(find_list_value(proc.read_text(fmt("{}/environ", pid)), name, '\0'));
}

std::string read_process_link(const ProcFs& proc, pid_t pid, std::string_view name) {
  std::error_code ignored;
  const Path link = read_symlink(proc.root() / std::to_string(pid) / name, ignored);
  std::string_view target = link.native();
  consume_suffix(target, " (deleted)");
  return std::string(target);
}

}  // namespace jobfit
