#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/file.hpp"
#include "base/time.hpp"

namespace jobfit {

// A program to run, such as a scheduler command. It is executed without a shell.
struct SubprocessSpec {
  std::vector<std::string> arguments;
  std::string input;
  std::vector<std::string> environment;  // NAME=value; overrides the inherited variables.
  Seconds timeout{30};                   // The maximum time without any I/O.
  // If set, receives standard output in chunks, instead of SubprocessResult::output.
  std::function<void(std::string_view)> on_output;
};

struct SubprocessResult {
  int exit_code = 0;  // Shell convention: 128 + N after signal N.
  std::string output;
  std::string error_output;
};

// Fails if the program is missing or times out, but not on a non-zero exit code.
Result<SubprocessResult> run_subprocess(const SubprocessSpec& spec);

// Returns standard output. A non-zero exit code is an error that quotes standard error.
Result<std::string> capture_output(const SubprocessSpec& spec);

std::optional<Path> find_program(std::string_view name);

// The exit code, or 128 + N after signal N.
int decode_wait_status(int wait_status);

// The null-terminated array for exec. Its elements point into `arguments`.
std::vector<char*> make_argv(const std::vector<std::string>& arguments);

}  // namespace jobfit
