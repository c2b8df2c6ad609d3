#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "base/bytes.hpp"
#include "base/result.hpp"

namespace jobfit {

inline constexpr int kExitSuccess = 0;
inline constexpr int kExitFailure = 1;  // Findings, or input that could not be read.
inline constexpr int kExitUsage = 2;

// Receives all arguments from the first non-option, or after "--".
struct TrailingArguments {
  std::vector<std::string> values;
};

struct Option {
  std::string names;       // "--json", "-n,--name", or "FILE" for a positional argument.
  std::string value_name;  // The placeholder in --help: "SIZE".
  std::string help;
  std::variant<bool*, std::string*, std::optional<std::string>*, std::optional<int>*,
               std::optional<double>*, std::optional<Bytes>*, std::vector<std::string>*,
               TrailingArguments*>
      target;
  std::vector<std::string> choices;
  bool required = false;
  // For a list: each occurrence takes one value, so that a positional argument may follow it.
  bool takes_one_value = false;
};

// A subcommand as plain data, so that only dispatch.cpp compiles the argument parser. The options
// point into state that `action` keeps alive.
struct Command {
  std::string name;
  std::string summary;
  std::string examples;
  std::vector<Option> options;
  std::function<Result<int>()> action;  // Returns the exit status. Errors are printed and exit 1.
  std::vector<Command> subcommands;
};

// Prints `error` and returns kExitUsage.
int report_usage_error(const Error& error);

// Parses the arguments, runs the command that they name, and returns the exit status.
int dispatch_command(std::span<const Command> commands, int argc, char** argv);

}  // namespace jobfit
