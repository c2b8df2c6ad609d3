#pragma once

#include <span>
#include <string>
#include <string_view>

namespace jobfit {

// The name of the command with `arguments`, for records: the base name of the program and, for an
// interpreter, that of its script, module, JAR or main class ("python3 train.py"). No other
// argument is included, since arguments may hold secrets. Returns "" if `arguments` is empty.
std::string get_command_name(std::span<const std::string_view> arguments);

// The arguments between an interpreter and its script. Empty for any other program.
std::span<const std::string_view> get_interpreter_options(
    std::span<const std::string_view> arguments);

// Whether `program`, a base name, runs a script that its arguments name. A shell does.
bool is_interpreter_program(std::string_view program);

// Whether `program`, a base name, is a shell.
bool is_shell_program(std::string_view program);

}  // namespace jobfit
