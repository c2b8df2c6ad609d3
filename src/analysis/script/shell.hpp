#pragma once

// Parses enough of the shell grammar to find the commands that a job script runs.

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.hpp"

namespace jobfit {

struct ShellWord {
  std::string text;  // Without quotes, and with constant variables expanded.
  int line = 0;
};

struct ShellCommand {
  std::vector<ShellWord> words;  // Never empty. Without keywords, assignments and redirections.
  bool is_background = false;

  int line() const { return words.front().line; }
  std::string_view get_program() const;  // Without its directory.
};

struct ShellAssignment {
  std::string name;
  ShellWord value;
};

struct ShellScript {
  bool is_shell = true;  // Otherwise only `comments` is filled.
  std::vector<ShellCommand> commands;
  std::vector<ShellAssignment> assignments;
  // By line number, including the "#". Lines of a here-document or a string are not comments.
  std::map<int, std::string_view> comments;
  std::string code;  // The script without its comments.
};

ShellScript parse_shell(std::string_view script);

}  // namespace jobfit
