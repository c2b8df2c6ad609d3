#include "services/wrapper/script_entry.hpp"

#include <unistd.h>

#include <ranges>

#include "analysis/script/script_coverage.hpp"
#include "analysis/script/script_restart.hpp"
#include "base/host.hpp"
#include "base/string_scanning.hpp"
#include "base/subprocess.hpp"
#include "schedulers/backend.hpp"
#include "services/execution_context.hpp"
#include "services/wrapper/shell_process.hpp"
#include "services/wrapper/task_wrapping.hpp"

namespace jobfit {
namespace {

using Source = ShellProcess::Source;

// Commands that print a shell's state as shell code. bash sets the omitted variables itself.
constexpr std::string_view kBashStateCommands =
    "shopt -p | while read -r _jobfit; do case $_jobfit in *login_shell|*restricted_shell) ;; "
    "*) echo \"$_jobfit\";; esac; done; "
    "compgen -v | while IFS= read -r _jobfit; do case $_jobfit in "
    "BASH_ENV|BASH_XTRACEFD) declare -p $_jobfit;; "
    "_|_jobfit|BASH*|DIRSTACK|EPOCH*|EUID|FUNCNAME|GROUPS|HISTCMD|LINENO|PIPESTATUS|PPID|RANDOM|"
    "SHELLOPTS|SRANDOM|UID) ;; *) declare -p \"$_jobfit\";; esac; done; "
    "declare -f; alias -p; trap -p; set +o";
constexpr std::string_view kPosixStateCommands =
    "set; export -p; readonly -p; alias | /bin/sed 's/^\\([A-Za-z0-9_.-]*=\\)/alias \\1/'; trap; "
    "set +o";

std::string quote_words(std::span<const std::string> words) {
  return join(words | std::views::transform(quote_shell_word) | std::ranges::to<std::vector>(),
              " ");
}

bool is_kind(const ShellProcess& shell, std::string_view kind) {
  return shell.executable.filename().native().contains(kind);
}

// A shell's name selects its dialect, as when bash runs as sh.
std::string get_shell_path(const ShellProcess& shell) {
  const std::string& name = shell.arguments.front();
  const Path path = name.contains('/') ? Path(name) : find_program(name).value_or(Path());
  std::error_code ignored;
  return path.is_absolute() && equivalent(path, shell.executable, ignored) ? path
                                                                           : shell.executable;
}

// The command line that runs the whole script again, as shell code. Absent if there is none.
std::optional<std::string> format_restart_command(const ShellProcess& shell) {
  const std::string shell_path = quote_shell_word(get_shell_path(shell));
  const std::span arguments = std::span(shell.arguments).subspan(1);
  if (shell.source == Source::argument && !is_kind(shell, "csh"))
    return fmt("{} {}", shell_path, quote_words(arguments));
  if (shell.file.empty() || read_file(shell.file).value_or("") != shell.script) return std::nullopt;
  if (shell.source == Source::forked_file) return shell_path + R"( "$0" "$@")";
  // csh's `eval` cannot quote every character.
  if (is_kind(shell, "csh"))
    return fmt("{} {} $argv:q", shell_path, quote_words(arguments.first(shell.operand_index)));
  return fmt("{} {}", shell_path, quote_words(arguments));
}

// Checks that a new shell can run `script.after` with the same effect.
Result<> check_resumable(const ShellProcess& shell, const SplitScript& script) {
  const ShellScript before = parse_shell(separate_functions(script.before).commands);
  if (script.after.contains("BASH_SOURCE"))
    return make_error("the script uses BASH_SOURCE after commands that must not run twice");
  for (const ShellCommand& command : before.commands) {
    if (command.is_background)
      return make_error("line {} starts a background command", command.line());
    // Only bash can list its functions.
    if (!is_kind(shell, "bash") && contains_word(command.get_program(), ". eval"))
      return make_error("line {} may define functions", command.line());
  }
  SubprocessSpec syntax_check{.arguments = {get_shell_path(shell), "-n"},
                              .input = script.before + ":\n",
                              .timeout = Seconds(10)};
  if (is_kind(shell, "bash")) syntax_check.arguments.append_range(std::array{"-O", "extglob"});
  if (!capture_output(syntax_check)) return make_error("the line is inside a block or a function");
  return {};
}

// Only the owner can read the file.
Result<std::string> create_temporary_file(std::string_view text) {
  for (const std::string& directory :
       {get_environment_variable("TMPDIR").value_or(""), std::string("/tmp")}) {
    std::string path = directory + "/jobfit-XXXXXX";
    const Fd file(directory.starts_with('/') ? mkstemp(path.data()) : -1);
    if (!file) continue;
    if (write_all(file.get(), text, path)) return path;
    unlink(path.c_str());
  }
  return make_errno_error("cannot write a temporary file in $TMPDIR or /tmp");
}

// Code that saves the shell's state, and passes it with `script.after` to a new shell. That shell
// removes both temporary files before it continues.
Result<std::string> make_resume_code(const ShellProcess& shell, const SplitScript& script,
                                     std::string_view wrapper) {
  const bool is_bash = is_kind(shell, "bash");
  const auto state_file =
      create_temporary_file(is_bash ? "" : separate_functions(script.before).functions);
  if (!state_file) return propagate_error(state_file);
  const std::string state = quote_shell_word(*state_file);
  // `exit` keeps a failure of the last command from also being one of the enclosing `eval`.
  const auto script_file = create_temporary_file(
      fmt("{{ . {0}; /bin/rm -f {0}; }} 2>/dev/null; {1}\n\nexit\n", state, script.after));
  if (!script_file) return propagate_error(script_file);
  const std::string command =
      fmt("eval \"$(/bin/cat {0}; /bin/rm -f {0})\"", quote_shell_word(*script_file));
  return fmt(R"({{ {}; }} >>{} 2>/dev/null && exec {} {} -c {} "$0" "$@")",
             is_bash ? kBashStateCommands : kPosixStateCommands, state, wrapper,
             quote_shell_word(get_shell_path(shell)), quote_shell_word(command));
}

// bash reads a pipe one byte at a time, so the rest of the script is still in it. Other shells
// read ahead.
Result<SplitScript> split_script(const ShellProcess& shell) {
  if (shell.script) {
    auto script = split_at_measure_line(*shell.script);
    if (!script) return make_error("the line is not in the script itself");
    return std::move(*script);
  }
  if (shell.source == Source::terminal) return make_error("the shell is interactive");
  if (shell.source != Source::input || !is_kind(shell, "bash"))
    return make_error("only bash can pass on a script from a pipe; use `jobfit submit --measure`");
  return SplitScript();
}

Result<std::string> make_replacement_code(const ShellProcess& shell,
                                          std::vector<std::string> run_options) {
  auto script = split_script(shell);
  if (!script) return propagate_error(script);
  run_options.insert_range(run_options.begin(),
                           std::array<std::string, 3>{get_wrapper_path(), "run", "--script"});
  const bool can_resume =
      is_kind(shell, "bash") || is_kind(shell, "dash") || is_kind(shell, "busybox");
  const std::string commands = separate_functions(script->before).commands;
  const auto unrepeatable_line = find_unrepeatable_line(commands, !can_resume);
  if (const auto restart = format_restart_command(shell); restart && !unrepeatable_line)
    return fmt("exec {} -- {}", quote_words(run_options), *restart);
  if (!can_resume) {
    return unrepeatable_line ? make_error("line {} must not run twice", *unrepeatable_line)
                             : make_error("{} cannot restart it", shell.executable.native());
  }
  if (const auto resumable = check_resumable(shell, *script); !resumable)
    return propagate_error(resumable);
  if (!shell.script) script->after = read_all(STDIN_FILENO, "the script").value_or("");
  if (shell.source == Source::input) lseek(STDIN_FILENO, 0, SEEK_END);

  const ScriptCoverage skipped = analyze_script_coverage(parse_shell(commands));
  if (!skipped.unmeasured.empty()) run_options.emplace_back("--partial");
  if (!shell.file.empty() && !std::ranges::contains(run_options, std::string_view("--name")) &&
      !detect_current_job(get_environment_variable, Config())) {
    run_options.append_range(std::array<std::string, 2>{
        "--name",
        fmt("{} {}", get_base_name(get_shell_path(shell)), shell.file.filename().native())});
  }
  return make_resume_code(shell, *script, quote_words(run_options) + " --");
}

}  // namespace

Result<std::string> make_script_entry_code(std::vector<std::string> run_options) {
  ProcFs proc;
  if (has_enclosing_wrapper(proc, {"--script"})) return "";
  const auto shell = read_shell_process(proc, getppid());
  if (!shell) return make_error("the parent process is not a shell");
  const auto code = make_replacement_code(*shell, std::move(run_options));
  if (!code || is_kind(*shell, "csh")) return code;
  // In a subshell, `exec` would leave the parent to run the script a second time.
  return fmt(
      "if IFS=' ' read -r _jobfit_pid _jobfit </proc/self/stat && [ \"$_jobfit_pid\" = {} ]; "
      "then {}; fi",
      shell->pid, *code);
}

}  // namespace jobfit
