#include "services/wrapper/task_wrapping.hpp"

#include <unistd.h>

#include "analysis/script/launchers.hpp"
#include "analysis/script/script_coverage.hpp"
#include "base/string_scanning.hpp"
#include "base/subprocess.hpp"
#include "schedulers/backend.hpp"
#include "services/execution_context.hpp"
#include "store/spool/spool.hpp"

namespace jobfit {
namespace {

// libexec/jobfit/launchers/NAME/NAME is a link to bin/jobfit for each of these.
constexpr std::string_view kLinkedLaunchers = "srun mpirun mpiexec";
constexpr std::string_view kLinkDirectory = "libexec/jobfit/launchers";
// Not sh: dash drops exported bash functions from the environment.
constexpr const char* kTaskShell = "/bin/bash";

std::optional<JobContext> detect_job() {
  return detect_current_job(get_environment_variable, Config());
}

// Under Slurm, mpirun starts its daemons with srun, and their wrappers measure the ranks.
bool has_remote_tasks(std::string_view launcher, const std::optional<JobContext>& job) {
  const bool uses_srun = get_environment_variable("SLURM_JOB_ID").has_value();
  return is_remote_launcher(launcher, job) && (launcher == "srun" ? uses_srun || !job : !uses_srun);
}

// Launchers look in PATH, and then in the working directory, where the wrapper would not.
std::optional<std::string> resolve_task_program(const std::string& program) {
  if (program.contains('/') || find_program(program)) return program;
  return access(program.c_str(), X_OK) == 0 ? std::optional("./" + program) : std::nullopt;
}

void remove_from_path(std::string_view suffix) {
  const std::string path = get_environment_variable("PATH").value_or("");
  std::vector<std::string> directories;
  for (const auto directory : std::views::split(path, ':')) {
    if (!std::string_view(directory).ends_with(suffix))
      directories.emplace_back(std::string_view(directory));
  }
  setenv("PATH", join(directories, ":").c_str(), 1);
}

}  // namespace

Path get_wrapper_path() {
  std::error_code ignored;
  const Path executable = std::filesystem::read_symlink("/proc/self/exe", ignored);
  return executable.filename() == "jobfit-full"
             ? (executable.parent_path() / "../../bin/jobfit").lexically_normal()
             : executable;
}

std::vector<std::string> wrap_tasks(std::vector<std::string> command,
                                    std::span<const std::string> run_options) {
  const auto index = find_task_index(command);
  if (!index || contains_wrapper(command) || access(kTaskShell, X_OK) != 0) return command;
  // These variables have the effect of --bcast and --container.
  if (get_environment_variable("SLURM_BCAST") || get_environment_variable("SLURM_CONTAINER"))
    return command;
  const auto job = detect_job();
  const auto program = resolve_task_program(command[*index]);
  if (!program || !has_remote_tasks(get_base_name(command.front()), job)) return command;
  command[*index] = *program;
  // Outside a job, srun names the new job after its program.
  if (!job) setenv("SLURM_JOB_NAME", std::string(get_base_name(*program)).c_str(), 0);

  std::vector<std::string> run_arguments{std::from_range, run_options};
  if (!std::ranges::contains(run_arguments, std::string_view("--store"))) {
    // A task may not inherit the variables that select the store.
    if (const auto store = locate_store({}, Config::load().value_or(Config())))
      run_arguments.append_range(std::array<std::string, 2>{"--store", absolute(*store)});
  }
  run_arguments.insert(run_arguments.begin(), "run");
  run_arguments.emplace_back("--");
  // On a node without jobfit, the task runs unmeasured.
  const std::string script =
      fmt(R"(if [ -x "$0" ]; then exec "$0" "$@"; fi; shift {}; exec "$@")", run_arguments.size());
  run_arguments.insert_range(
      run_arguments.begin(),
      std::array<std::string, 5>{kTaskShell, "--norc", "-c", script, get_wrapper_path()});
  command.insert_range(command.begin() + static_cast<std::ptrdiff_t>(*index), run_arguments);
  return command;
}

void add_launchers_to_path() {
  const auto job = detect_job();
  if (!job) return;
  for (const std::string_view launcher : split_words(kLinkedLaunchers)) {
    if (!has_remote_tasks(launcher, job) || !find_program(launcher)) continue;
    const Path directory =
        get_wrapper_path().parent_path().parent_path() / kLinkDirectory / launcher;
    const std::string path = get_environment_variable("PATH").value_or("");
    setenv("PATH", fmt("{}:{}", directory.native(), path).c_str(), 1);
  }
}

void exec_launcher(std::span<char*> arguments) {
  const std::string launcher(get_base_name(arguments.empty() ? "" : arguments.front()));
  if (!contains_word(launcher, kLinkedLaunchers)) return;
  // A site's launcher may be a script that searches PATH for the real one.
  remove_from_path(fmt("{}/{}", kLinkDirectory, launcher));
  std::vector<std::string> command(arguments.begin(), arguments.end());
  const Path program = find_program(launcher).value_or(Path());
  // Open MPI derives its installation prefix from an absolute first argument.
  if (command.front() != launcher) command.front() = program;
  // A job that a measured script submitted inherits PATH, but is not measured.
  if (ProcFs proc; has_enclosing_wrapper(proc, {"--script"}))
    command = wrap_tasks(std::move(command), std::array<std::string, 1>{"--quiet"});
  std::error_code ignored;
  if (!equivalent(program, get_wrapper_path(), ignored))
    execvp(program.c_str(), make_argv(command).data());
  std::ignore = write_all(STDERR_FILENO, fmt("jobfit: cannot run {} from PATH\n", launcher), "");
  _exit(127);
}

}  // namespace jobfit
