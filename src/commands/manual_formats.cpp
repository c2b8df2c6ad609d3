#include "commands/manual_formats.hpp"

#include <ranges>

#include "base/text.hpp"

namespace jobfit {
namespace {

// A command with its full path: "store share".
struct CommandEntry {
  std::string path;
  const Command* command;
};

void flatten_commands(std::span<const Command> commands, const std::string& prefix,
                      std::vector<CommandEntry>& entries) {
  for (const Command& command : commands) {
    entries.push_back({prefix + command.name, &command});
    flatten_commands(command.subcommands, prefix + command.name + " ", entries);
  }
}

bool is_positional(const Option& option) { return !option.names.starts_with('-'); }

std::string format_usage(const Option& option) {
  if (is_positional(option)) return option.value_name.empty() ? option.names : option.value_name;
  return option.value_name.empty() ? option.names : fmt("{} {}", option.names, option.value_name);
}

std::string format_description(const Option& option) {
  return option.choices.empty() ? option.help
                                : fmt("{} ({})", option.help, join(option.choices, ", "));
}

std::string escape_text(std::string_view text, std::string_view special_characters,
                        std::string_view escape) {
  std::string result;
  for (const char c : text) (special_characters.contains(c) ? result += escape : result) += c;
  return result;
}

std::string render_markdown(std::span<const CommandEntry> entries) {
  std::string text =
      "# Commands\n\n`jobfit manual markdown` writes this page. Every command exits with 0 if all "
      "is well, 1 for findings\n"
      "or unreadable input, and 2 for wrong usage; `run` exits as its command did.\n";
  for (const auto& [path, command] : entries) {
    text += fmt("\n## {}\n\n{}.\n", path, command->summary);
    if (!command->options.empty()) text += "\n|Argument|Means|\n|---|---|\n";
    for (const Option& option : command->options) {
      text += fmt("|`{}`|{}|\n", escape_text(format_usage(option), "|", "\\"),
                  escape_text(format_description(option), "|", "\\"));
    }
    if (!command->examples.empty()) text += fmt("\n```text\n{}\n```\n", command->examples);
  }
  return text;
}

std::string render_man_page(std::span<const CommandEntry> entries) {
  const auto escape_roff = [](std::string_view text) { return escape_text(text, "\\-", "\\"); };
  std::string text =
      ".TH JOBFIT 1\n.SH NAME\njobfit \\- make batch jobs ask for the memory that they need\n"
      ".SH SYNOPSIS\n.B jobfit\n.I COMMAND\n[\\fIARGUMENT\\fR]...\n.SH COMMANDS\n";
  for (const auto& [path, command] : entries) {
    text += fmt(".SS {}\n{}.\n", escape_roff(path), escape_roff(command->summary));
    for (const Option& option : command->options) {
      text += fmt(".TP\n\\fB{}\\fR\n\\&{}\n", escape_roff(format_usage(option)),
                  escape_roff(format_description(option)));
    }
    if (!command->examples.empty())
      text += fmt(".PP\n.nf\n{}\n.fi\n", escape_roff(command->examples));
  }
  return text + ".SH SEE ALSO\nThe guides in share/doc/jobfit/docs.\n";
}

// The completions after a command's name, except file names.
std::string list_completions(std::span<const Command> subcommands,
                             std::span<const Option> options) {
  std::vector<std::string> completions{"--help"};
  for (const Command& subcommand : subcommands) completions.push_back(subcommand.name);
  for (const Option& option : options) {
    if (is_positional(option)) completions.append_range(option.choices);
    for (const auto name : split(is_positional(option) ? "" : std::string_view(option.names), ','))
      completions.emplace_back(name);
  }
  return join(completions, " ");
}

// A `case` statement, the same in bash and zsh, that sets $offer from the words typed so far.
std::string render_completion_cases(std::span<const Command> commands,
                                    std::span<const CommandEntry> entries) {
  std::string text = "  case \"$typed \" in\n";
  for (const auto& [path, command] : entries | std::views::reverse) {
    for (const Option& option : command->options) {
      if (option.choices.empty() || is_positional(option)) continue;
      text += fmt("    '{}'*' {} ') offer='{}' ;;\n", path, split(option.names, ',').back(),
                  join(option.choices, " "));
    }
    text += fmt("    '{} '*) offer='{}' ;;\n", path,
                list_completions(command->subcommands, command->options));
  }
  return text + fmt("    *) offer='{}' ;;\n  esac\n", list_completions(commands, {}));
}

std::string render_fish_completion(std::span<const CommandEntry> entries) {
  const auto quote = [](std::string_view text) {
    return "'" + escape_text(text, "\\'", "\\") + "'";
  };
  std::string text;
  for (const auto& [path, command] : entries) {
    const auto names = split_words(path);
    const std::string condition =
        names.size() == 1 ? "__fish_use_subcommand"
                          : fmt("'__fish_seen_subcommand_from {}'", names[names.size() - 2]);
    text += fmt("complete -c jobfit -f -n {} -a {} -d {}\n", condition, command->name,
                quote(command->summary));
    for (const Option& option : command->options) {
      if (is_positional(option)) continue;
      text += fmt("complete -c jobfit -n '__fish_seen_subcommand_from {}'", command->name);
      for (const auto name : split(option.names, ',')) {
        text +=
            name.starts_with("--") ? fmt(" -l {}", name.substr(2)) : fmt(" -s {}", name.substr(1));
      }
      if (!option.value_name.empty())
        text += option.choices.empty() ? " -r" : " -x -a " + quote(join(option.choices, " "));
      text += fmt(" -d {}\n", quote(option.help));
    }
  }
  return text;
}

}  // namespace

std::string render_manual(std::span<const Command> commands, ManualFormat format) {
  std::vector<CommandEntry> entries;
  flatten_commands(commands, "", entries);
  switch (format) {
    case ManualFormat::markdown:
      return render_markdown(entries);
    case ManualFormat::man:
      return render_man_page(entries);
    case ManualFormat::fish:
      return render_fish_completion(entries);
    case ManualFormat::bash:
      return "_jobfit() {\n  local typed=\"${COMP_WORDS[*]:1:COMP_CWORD-1}\" offer\n" +
             render_completion_cases(commands, entries) +
             "  COMPREPLY=($(compgen -W \"$offer\" -- \"$2\"))\n}\ncomplete -o default -F _jobfit "
             "jobfit\n";
    case ManualFormat::zsh:
      return "#compdef jobfit\nlocal typed=\"${words[2,CURRENT-1]}\" offer\n" +
             render_completion_cases(commands, entries) + "compadd -- ${=offer} || _files\n";
  }
  std::unreachable();
}

}  // namespace jobfit
