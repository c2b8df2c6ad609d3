#include "services/submit/measured_submission.hpp"

#include "analysis/script/script_coverage.hpp"
#include "base/string_scanning.hpp"
#include "schedulers/syntax.hpp"
#include "services/wrapper/task_wrapping.hpp"

namespace jobfit {
namespace {

// Longer than any wait for `submit --retry`, which submits the copy again.
constexpr std::chrono::days kCopyLifetime{90};

void remove_expired_copies(const Path& directory) {
  std::error_code ignored;
  const auto oldest = std::filesystem::file_time_type::clock::now() - kCopyLifetime;
  for (const auto& entry : std::filesystem::directory_iterator(directory, ignored)) {
    if (entry.last_write_time(ignored) < oldest) std::filesystem::remove_all(entry, ignored);
  }
}

// The path depends only on the script, since it identifies the submission to `--retry`.
Result<Path> write_script_copy(const Submission& submission) {
  const auto cache = get_xdg_directory(XdgDirectory::cache);
  if (!cache) return make_error("--measure needs a cache directory: set HOME or XDG_CACHE_HOME");
  remove_expired_copies(*cache / "scripts");
  const Path directory =
      *cache / "scripts" / fmt("{:016x}", std::hash<std::string>()(submission.script));
  Path copy = directory / Path(submission.file).filename();
  return make_directory(directory, 0700)
      .and_then([&] { return replace_file(copy, submission.script, 0700, Sync::no); })
      .transform([&] { return copy; });
}

// `sbatch --wrap TEXT` runs TEXT as a script. Other submit commands take the command as operands.
void measure_command(Submission& submission, const std::string& line,
                     const std::vector<std::string>& run_options) {
  if (const SubmitOption* option =
          submission.find_option(get_syntax(submission.scheduler).command_option)) {
    if (option->offsets.empty()) return;
    submission.arguments.at(option->argument_index).insert(option->offsets.front(), line + "; ");
    return;
  }
  std::vector<std::string> wrapper{get_wrapper_path(), "run"};
  wrapper.append_range(run_options);
  wrapper.emplace_back("--");
  auto& operands = submission.operands;
  operands.insert_range(operands.begin() + (operands.front() == "--" ? 1 : 0), wrapper);
}

}  // namespace

Result<> add_measurement(Submission& submission, const std::optional<std::string>& store) {
  const ShellScript shell = parse_shell(submission.script);
  if (analyze_script_coverage(shell).measure_line) return {};
  if (!shell.is_shell)
    return make_error("--measure needs a shell script; call this one from a script of one line");
  if (shell.code.contains("scontrol") && shell.code.contains("Command")) {
    return make_error(
        "--measure submits a copy, but this script asks scontrol for its own path; add the line {} "
        "to it instead",
        format_measure_line("", "jobfit measure"));
  }
  std::vector<std::string> options;
  if (store) options = {"--store", absolute(expand_tilde(*store))};
  if (const auto name = find_explicit_name(shell))
    options.append_range(std::array<std::string, 2>{"--name", *name});
  // The absolute path, since not every scheduler passes PATH to the job.
  std::string command = quote_shell_word(get_wrapper_path().native()) + " measure";
  for (const std::string& option : options) command += " " + quote_shell_word(option);
  // Without an interpreter line the shell may be csh, and every shell accepts its syntax.
  const std::string line = format_measure_line(
      submission.script.starts_with("#!") ? get_text_before(submission.script, "\n") : "csh",
      command);
  if (submission.is_command) {
    measure_command(submission, line, options);
    return {};
  }
  if (submission.first_command_line == 0) return {};
  std::string_view rest = submission.script;
  for (int skipped_count = 1; skipped_count < submission.first_command_line; ++skipped_count)
    consume_until(rest, '\n');
  submission.script.insert(submission.script.size() - rest.size(), line + "\n");
  if (submission.file.empty()) return {};
  return write_script_copy(submission).transform([&](const Path& copy) {
    *std::ranges::find(submission.operands, submission.file) = copy;
    submission.file = copy;
  });
}

}  // namespace jobfit
