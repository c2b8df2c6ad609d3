#include <CLI/CLI.hpp>

#include "commands/command.hpp"
#include "render/terminal.hpp"

namespace jobfit {
namespace {

CLI::Option* bind_option(CLI::App& app, const Option& option, bool* flag) {
  return app.add_flag(option.names, *flag, option.help);
}

CLI::Option* bind_option(CLI::App& app, const Option& option, std::optional<Bytes>* size) {
  const auto parse_size = [size, name = option.names](const std::string& text) {
    const auto parsed = parse_bytes(text);
    if (!parsed) throw CLI::ValidationError(name, parsed.error().message);
    *size = *parsed;
  };
  return app.add_option_function<std::string>(option.names, parse_size, option.help);
}

CLI::Option* bind_option(CLI::App& app, const Option& option,
                         TrailingArguments* /*set after parsing*/) {
  app.prefix_command();
  app.usage(fmt("jobfit {} [OPTIONS] [--] {}", app.get_name(), option.names));
  return nullptr;
}

template <class Value>
CLI::Option* bind_option(CLI::App& app, const Option& option, Value* value) {
  return app.add_option(option.names, *value, option.help);
}

// Reads `argv` directly, because CLI11 would split "[a,b]" and drop a later "--".
void assign_trailing_arguments(const CLI::App& app, const Option& option, std::span<char*> argv) {
  auto* const* trailing = std::get_if<TrailingArguments*>(&option.target);
  if (trailing == nullptr) return;
  auto arguments = argv.last(std::min(app.remaining().size(), argv.size()));
  const std::string first = arguments.empty() ? "" : arguments.front();
  if (first == "--") arguments = arguments.subspan(1);
  if (option.required && first != "--" && first.starts_with('-')) throw CLI::ExtrasError({first});
  (*trailing)->values.assign(arguments.begin(), arguments.end());
  if (arguments.empty() && option.required) throw CLI::RequiredError(option.names);
}

void register_command(CLI::App& parent, const Command& command, std::span<char*> argv,
                      const Command*& selected) {
  CLI::App& app = *parent.add_subcommand(command.name, command.summary);
  if (!command.examples.empty()) app.footer("Examples:\n" + command.examples);
  for (const Option& option : command.options) {
    CLI::Option* added =
        std::visit([&](auto* target) { return bind_option(app, option, target); }, option.target);
    if (added == nullptr) continue;
    added->type_name(option.value_name)->required(option.required);
    if (option.takes_one_value) added->allow_extra_args(false);
    if (!option.choices.empty()) added->transform(CLI::IsMember(option.choices, CLI::ignore_case));
  }
  for (const Command& subcommand : command.subcommands)
    register_command(app, subcommand, argv, selected);
  app.require_subcommand(command.action ? 0 : 1, 1);
  app.callback([&app, &command, argv, &selected] {
    const auto is_given = [&](const char* name) {
      const CLI::Option* option = app.get_option_no_throw(name);
      return option != nullptr && !option->empty();
    };
    if (is_given("--json") && is_given("--csv")) throw CLI::ExcludesError("--json", "--csv");
    for (const Option& option : command.options) assign_trailing_arguments(app, option, argv);
    if (selected == nullptr) selected = &command;  // The innermost callback runs first.
  });
}

}  // namespace

int report_usage_error(const Error& error) {
  print_message(error.message);
  return kExitUsage;
}

int dispatch_command(std::span<const Command> commands, int argc, char** argv) {
  CLI::App app("Makes batch jobs ask for the memory that they need.", "jobfit");
  app.set_version_flag("--version", "jobfit " JOBFIT_VERSION);
  app.get_formatter()->enable_footer_formatting(false);
  app.require_subcommand(0, 1);
  const Command* selected = nullptr;
  for (const Command& command : commands)
    register_command(app, command, std::span(argv, argc), selected);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    const auto subcommands = app.get_subcommands();
    const bool is_unknown_command = subcommands.empty() && argc > 1 && argv[1][0] != '-';
    print_message(fmt("{} (see 'jobfit {}--help')",
                      is_unknown_command ? fmt("there is no command '{}'", argv[1]) : error.what(),
                      subcommands.empty() ? "" : subcommands.front()->get_name() + " "));
    return kExitUsage;
  }
  if (selected == nullptr) {
    get_stderr().print(app.help());
    return kExitUsage;
  }
  const Result<int> status = selected->action();
  if (!status) print_message(status.error().message);
  if (const Result<> flushed = flush_output(); !flushed) {
    print_message(flushed.error().message);
    return kExitFailure;
  }
  return status.value_or(kExitFailure);
}

}  // namespace jobfit
