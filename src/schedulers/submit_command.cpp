#include "schedulers/submit_command.hpp"

#include <unistd.h>

#include <map>

#include "base/text.hpp"
#include "schedulers/backend.hpp"
#include "schedulers/option_parser.hpp"

namespace jobfit {
namespace {

// Each file is read once, since it may be a pipe.
class ScriptCache {
 public:
  const Result<std::string>& read_script(const std::string& file) {
    if (!texts_.contains(file)) texts_.emplace(file, load_script(file));
    return texts_.at(file);
  }

 private:
  static Result<std::string> load_script(const std::string& file) {
    if (file.empty() && isatty(STDIN_FILENO) != 0)
      return make_error("no job script: pass a file name or redirect standard input");
    const std::string name = file.empty() ? "standard input" : file;
    auto text = file.empty() ? read_all(STDIN_FILENO, name, kMaxScriptSize)
                             : read_file(file, kMaxScriptSize);
    if (!text || !text->contains('\0')) return text;
    const bool is_utf16 = text->starts_with("\xFF\xFE") || text->starts_with("\xFE\xFF");
    return make_error("{} is {}", name,
                      is_utf16 ? "UTF-16, which no scheduler supports: convert it to UTF-8"
                               : "not a script: it contains binary data");
  }

  std::map<std::string, Result<std::string>> texts_;
};

// Bounds the cost of lint rules that compare directives. Real scripts are far below the limit.
Result<> check_directive_size(const SubmitInput& input) {
  constexpr Bytes kMaxDirectiveSize = kKiB * 64;
  Bytes total;
  for (const std::string_view line : split(input.script, '\n')) {
    if (trim(line).starts_with(get_syntax(input.scheduler).prefix)) total += kByte * line.size();
  }
  if (total <= kMaxDirectiveSize) return {};
  return make_error("{} has more than {} of directives",
                    input.file.empty() ? "the script" : input.file, kMaxDirectiveSize);
}

struct ParseAttempt {
  Result<SubmitInput> input;
  size_t error_count = 0;
};

ParseAttempt parse_for_scheduler(Scheduler scheduler, std::span<const std::string> arguments,
                                 bool has_program_name, ScriptCache& scripts,
                                 const Config& config) {
  const SubmitSyntax& syntax = get_syntax(scheduler);
  auto [input, parsed] = split_submit_arguments(scheduler, arguments);
  input.requires_stdin =
      syntax.requires_stdin != nullptr && (!has_program_name || syntax.requires_stdin(config));
  if (!input.is_command && !input.operands.empty() && syntax.find_command != nullptr) {
    const auto read_script = [&](const std::string& file) -> auto& {
      return scripts.read_script(file);
    };
    const auto command =
        syntax.find_command({input, parsed.options, has_program_name, read_script});
    input.is_command = !command.empty();
    input.script = join(command, " ");
  }
  // `qsub -I` starts a shell, and reads no script from standard input.
  input.is_command |=
      input.operands.empty() && syntax.requires_stdin == nullptr &&
      std::ranges::contains(parsed.options, std::string_view("-I"), &SubmitOption::key);
  if (input.is_command) return {input, parsed.errors.size()};
  const std::span operands = input.operands;
  const auto script_operands =
      operands.subspan(!operands.empty() && operands.front() == "--" ? 1 : 0);
  if (!script_operands.empty() && script_operands.front() != "-")
    input.file = script_operands.front();
  const Result<std::string>& script = scripts.read_script(input.file);
  if (!script && !parsed.errors.empty()) {
    return {make_error("{} cannot parse the option {}", get_submit_program(scheduler),
                       parsed.errors[0].token),
            parsed.errors.size()};
  }
  if (!script) return {propagate_error(script)};
  input.script = *script;
  return {input, parsed.errors.size()};
}

}  // namespace

std::pair<SubmitInput, ParsedOptions> split_submit_arguments(
    Scheduler scheduler, std::span<const std::string> arguments) {
  const SubmitSyntax& syntax = get_syntax(scheduler);
  ParsedOptions parsed =
      parse_options(tokenize_arguments(arguments), OptionSource::command_line, syntax);
  const auto operands = arguments.subspan(parsed.consumed_token_count);
  SubmitInput input{.scheduler = scheduler,
                    .arguments = {arguments.begin(), operands.begin()},
                    .operands = {operands.begin(), operands.end()}};
  const auto command = std::ranges::find(parsed.options, syntax.command_option, &SubmitOption::key);
  input.is_command = !syntax.command_option.empty() && command != parsed.options.end();
  if (input.is_command) input.script = command->value;
  return {std::move(input), std::move(parsed)};
}

SubmitInput make_hook_input(Scheduler scheduler, std::span<const std::string> arguments) {
  SubmitInput input = split_submit_arguments(scheduler, arguments).first;
  if (const auto operands = std::exchange(input.operands, {}); !operands.empty())
    input.file = operands.front();
  return input;
}

std::string_view get_submit_program(Scheduler scheduler) { return get_syntax(scheduler).command; }

bool is_submit_program(std::string_view argument) {
  return std::ranges::contains(get_backends(), Path(argument).filename().native(),
                               [](const auto* backend) { return backend->syntax.command; });
}

Result<Submission> read_submission(std::span<const std::string> arguments,
                                   std::optional<Scheduler> scheduler_override,
                                   const Config& config) {
  const bool has_program_name = !arguments.empty() && is_submit_program(arguments.front());
  const std::string program = has_program_name ? Path(arguments.front()).filename().native() : "";
  arguments = arguments.subspan(has_program_name ? 1 : 0);
  const auto local = scheduler_override ? scheduler_override : detect_local_scheduler(config);

  // The end of the options depends on the scheduler, and the scheduler on the script after them. So
  // parse for each scheduler, and prefer the result that the script's directives confirm.
  ScriptCache scripts;
  std::optional<ParseAttempt> best;
  std::array<bool, 5> best_score{};
  for (const SchedulerBackend* backend : get_backends()) {
    const Scheduler scheduler = backend->scheduler;
    if (scheduler_override ? scheduler != scheduler_override
                           : has_program_name && get_submit_program(scheduler) != program)
      continue;
    ParseAttempt attempt =
        parse_for_scheduler(scheduler, arguments, has_program_name, scripts, config);
    const auto& input = attempt.input;
    const std::string options =
        input && backend->syntax.matches_directives != nullptr
            ? fmt("{} {}", backend->syntax.prefix, join(input->arguments, " "))
            : "";
    const std::array score{
        input && !input->is_command && detect_script_scheduler(input->script, local) == scheduler,
        scheduler == local, attempt.error_count == 0, input.has_value(),
        has_program_name && detect_script_scheduler(options, local) == scheduler};
    if (best && score <= best_score) continue;
    best = std::move(attempt);
    best_score = score;
  }
  if (!best->input) return propagate_error(best->input);
  if (!best_score[0] && !best_score[1] && !has_program_name && best->input->arguments.empty()) {
    const std::string& file = best->input->file;
    return make_error("{} has no #SBATCH, #BSUB, #PBS or #$ directive, and no scheduler is on PATH",
                      file.empty() ? "the script" : file);
  }
  if (const Result<> size_check = check_directive_size(*best->input); !size_check)
    return propagate_error(size_check);
  return parse_submission(std::move(*best->input), get_environment_variable, config);
}

}  // namespace jobfit
