#include "services/wrapper/job_inspection.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "analysis/script/script_coverage.hpp"
#include "base/string_scanning.hpp"
#include "measure/command_name.hpp"
#include "measure/process_info.hpp"
#include "schedulers/backend.hpp"
#include "services/wrapper/shell_process.hpp"

namespace jobfit {
namespace {

// The job of a workflow's task runs only that task, inside the manager's own scripts.
bool is_workflow_manager(std::span<const std::string> arguments) {
  return std::ranges::any_of(arguments, [](std::string_view argument) {
    return contains_word(get_base_name(argument), "snakemake .command.run");
  });
}

// Unlike a shell's script, the work of such a program cannot be inspected.
bool runs_opaque_script(std::string_view program) {
  return program == "make" || (is_interpreter_program(program) && !is_shell_program(program));
}

// `command` is `SHELL [OPTION]... SCRIPT`, or `SHELL -c TEXT SCRIPT`.
std::string get_script_name(std::span<const std::string> command) {
  for (size_t index = 1; index < command.size(); ++index) {
    if (!command[index].starts_with('-') && command[index - 1] != "-c")
      return std::string(get_base_name(command[index]));
  }
  return "";
}

class AncestorInspector {
 public:
  AncestorInspector(ProcFs& proc, std::string_view id_variable, std::string job_id,
                    std::span<const std::string> command, std::string inner_script)
      : proc_(proc),
        id_variable_(id_variable),
        job_id_(std::move(job_id)),
        command_(command),
        inner_script_(std::move(inner_script)) {}

  // Returns whether the chain from `pid` to the top of the job is the whole path to its script.
  bool inspect_ancestors(pid_t pid) {
    bool has_launcher = false;
    for (auto stat = proc_.read_stat(pid); stat && is_in_job(pid);
         stat = proc_.read_stat(pid = stat->ppid)) {
      const std::vector<std::string> arguments = read_process_arguments(proc_, pid);
      if (is_workflow_manager(arguments)) return true;
      if (arguments.size() > 1 && contains_wrapper(std::span(arguments).first(2))) {
        facts = {.has_later_wrapper = true};
        return true;
      }
      has_launcher |= stat->comm == "srun";
      if (const auto shell = read_shell_process(proc_, pid)) {
        if (shell->pid == pid) inspect_shell(*shell);
      } else if (!arguments.empty() && runs_opaque_script(get_base_name(arguments.front()))) {
        facts.has_unmeasured_commands = true;
      }
    }
    return has_launcher;
  }

  // srun's tasks are children of Slurm's daemon, but the first usually shares the script's node.
  void inspect_launcher() {
    for (const pid_t pid : proc_.list_numeric_entries(".")) {
      if (proc_.read_text(fmt("{}/comm", pid)) != "srun\n" || !is_in_job(pid)) {
        continue;
      }
      inspect_ancestors(pid);
      return;
    }
  }

  JobScriptFacts facts;

 private:
  bool is_in_job(pid_t pid) { return read_process_variable(proc_, pid, id_variable_) == job_id_; }

  void inspect_shell(const ShellProcess& shell) {
    if (shell.source == ShellProcess::Source::terminal) return;
    if (!shell.script) {
      // PBS starts a login shell, and pipes only the name of the job's script to it.
      facts.has_unmeasured_commands |=
          inner_script_.empty() && !shell.arguments.front().starts_with('-');
      return;
    }
    if (shell.script->contains("-m snakemake")) return;
    const ScriptCoverage coverage =
        analyze_script_coverage(parse_shell(*shell.script), inner_script_);
    facts.has_unmeasured_commands |= !coverage.unmeasured.empty();
    facts.has_later_wrapper |= has_later_wrapper(coverage, command_);
    if (!shell.file.empty()) inner_script_ = shell.file.filename();
  }

  ProcFs& proc_;
  std::string_view id_variable_;
  std::string job_id_;
  std::span<const std::string> command_;
  std::string inner_script_;
};

// The other children of this wrapper's shell, and of the shells that it is a subshell of.
std::vector<pid_t> list_siblings(ProcFs& proc) {
  std::vector<pid_t> siblings;
  const auto shell = read_shell_process(proc, getppid());
  for (pid_t child = getpid(); shell && child != shell->pid;) {
    const auto stat = proc.read_stat(child);
    if (!stat) break;
    siblings.append_range(proc.list_children(stat->ppid, 1));
    std::erase(siblings, std::exchange(child, stat->ppid));
  }
  return siblings;
}

}  // namespace

JobScriptFacts inspect_job_scripts(ProcFs& proc, const Measurement& measurement,
                                   std::span<const std::string> command) {
  if (!measurement.job) return {};
  const std::string variable(get_backend(measurement.job->scheduler).daemon.id_variable);
  const auto job_id = get_environment_variable(variable.c_str());
  if (!job_id) return {};
  AncestorInspector inspector(proc, variable, *job_id, command,
                              measurement.is_whole_script ? get_script_name(command) : "");
  if (!inspector.inspect_ancestors(getppid()) && measurement.rank && measurement.rank->index == 0 &&
      !measurement.job->step.empty()) {
    inspector.inspect_launcher();
  }
  return inspector.facts;
}

StandardPipes read_standard_pipes(const ProcFs& proc, pid_t pid) {
  const auto get_pipe_inode = [&](int descriptor) -> ino_t {
    struct stat status{};
    const Path link = proc.root() / fmt("{}/fd/{}", pid, descriptor);
    return stat(link.c_str(), &status) == 0 && S_ISFIFO(status.st_mode) ? status.st_ino : 0;
  };
  return {get_pipe_inode(STDIN_FILENO), get_pipe_inode(STDOUT_FILENO)};
}

bool has_unmeasured_stage(ProcFs& proc, StandardPipes pipes) {
  if (pipes.input == 0 && pipes.output == 0) return false;
  std::vector<pid_t> siblings = list_siblings(proc);
  // Extends `pipes` to the ends of the pipeline, one neighbouring stage at a time.
  for (size_t index = 0; index < siblings.size();) {
    const StandardPipes other = read_standard_pipes(proc, siblings[index]);
    const bool is_next = pipes.output != 0 && other.input == pipes.output;
    if (!is_next && (pipes.input == 0 || other.output != pipes.input)) {
      ++index;
      continue;
    }
    const std::vector<std::string> arguments = read_process_arguments(proc, siblings[index]);
    if (!is_low_memory_command(arguments)) return true;
    (is_next ? pipes.output : pipes.input) = is_next ? other.output : other.input;
    std::erase(siblings, pid_t{siblings[index]});
    index = 0;
  }
  return false;
}

}  // namespace jobfit
