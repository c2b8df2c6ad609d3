#include "services/wrapper/shell_process.hpp"

#include "base/format.hpp"
#include "base/regular_file.hpp"
#include "base/string_scanning.hpp"
#include "measure/command_name.hpp"
#include "measure/process_info.hpp"

namespace jobfit {
namespace {

using Source = ShellProcess::Source;

constexpr int kBashScriptDescriptor = 255;

// `name` is relative to /proc/`pid`. Reading a pipe would take the text away from the shell.
std::optional<std::string> read_script(const ProcFs& proc, pid_t pid, const Path& name) {
  return read_regular_file(proc.root() / std::to_string(pid) / name, kMiB * 4);
}

// `executable` may be "zsh-5.9", "ksh93", "bsd-csh" or "busybox".
bool is_shell_executable(std::string_view executable, std::string_view first_argument) {
  if (executable == "busybox") return contains_word(get_base_name(first_argument), "sh ash");
  consume_prefix(executable, "bsd-");
  return is_shell_program(executable.substr(0, executable.find_first_of("-.0123456789")));
}

void parse_shell_arguments(ShellProcess& shell) {
  shell.source = Source::named_file;
  size_t& index = shell.operand_index;
  for (index = 1; index < shell.arguments.size();) {
    const std::string_view option = shell.arguments[index];
    if (!option.starts_with('-') && !option.starts_with('+')) break;
    ++index;
    if (option == "--" || option == "-") break;
    const bool is_long = option.starts_with("--");
    if (!is_long && option.contains('s')) shell.source = Source::input;
    if (!is_long && option.contains('c')) shell.source = Source::argument;
    if (is_long ? contains_word(option, "--rcfile --init-file")
                : to_lower_char(option.back()) == 'o') {
      ++index;
    }
  }
  if (index >= shell.arguments.size()) shell.source = Source::input;
}

// The shell may have changed its directory, so prefer its open descriptor to the operand.
std::optional<std::string> read_named_script(ProcFs& proc, const ShellProcess& shell) {
  for (const int descriptor : proc.list_numeric_entries(fmt("{}/fd", shell.pid))) {
    const std::string link = fmt("fd/{}", descriptor);
    if (descriptor > 2 &&
        Path(read_process_link(proc, shell.pid, link)).filename() == shell.file.filename())
      return read_script(proc, shell.pid, link);
  }
  return read_script(proc, shell.pid, "cwd" / shell.file);
}

}  // namespace

std::optional<ShellProcess> read_shell_process(ProcFs& proc, pid_t pid) {
  ShellProcess shell{pid, read_process_link(proc, pid, "exe"), read_process_arguments(proc, pid)};
  const auto stat = proc.read_stat(pid);
  if (!stat || shell.arguments.empty() ||
      !is_shell_executable(shell.executable.filename().native(), shell.arguments.front())) {
    return std::nullopt;
  }
  const std::string script_link = fmt("fd/{}", kBashScriptDescriptor);
  shell.script = read_script(proc, pid, script_link);
  if (stat->fork_no_exec && !shell.script) return read_shell_process(proc, stat->ppid);
  parse_shell_arguments(shell);
  if (stat->fork_no_exec) {
    shell.source = Source::forked_file;
    shell.file = read_process_link(proc, pid, script_link);
  } else if (shell.source == Source::named_file) {
    shell.file = shell.arguments[shell.operand_index];
    if (!shell.script) shell.script = read_named_script(proc, shell);
  } else if (shell.source == Source::argument) {
    shell.script = shell.arguments[shell.operand_index];
  } else if (is_terminal_path(read_process_link(proc, pid, "fd/0"))) {
    shell.source = Source::terminal;
  } else {
    shell.script = read_script(proc, pid, "fd/0");
  }
  return shell;
}

}  // namespace jobfit
