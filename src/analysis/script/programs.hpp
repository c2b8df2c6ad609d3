#pragma once

// Properties of the programs that job scripts commonly run.

#include <optional>
#include <span>

#include "analysis/script/shell.hpp"
#include "model/program_options.hpp"

namespace jobfit {

// In ascending order of how many of a job's cores a command may use.
enum class Parallelism {
  none,         // cd, echo, module
  single_core,  // gzip, or a threaded program without its thread option
  interpreter,  // python, R
  single_host,  // Any other program.
  unknown,      // Another script, or a program that may start a launcher itself.
  multi_host,   // srun, mpirun
};
Parallelism classify_parallelism(const ShellCommand& command);

// Skips wrappers such as `time` and `nohup`.
std::string_view get_unwrapped_program(const ShellCommand& command);

// Applies to variables too, because a program may read its launcher command from one.
bool contains_launcher(const ShellWord& word);

// Whether the program is in a built-in list of those that stay on one host. Any other, such as an
// interpreter, may start a launcher.
bool is_single_host_program(const ShellCommand& command);

bool runs_java(const ShellCommand& command);

// Whether `command` submits other jobs, in which case its options do not apply to this job.
bool submits_jobs(const ShellCommand& command);

// The value of the first of `options` (separated by spaces): "-t 4", "-t4" or "--threads=4".
std::optional<ShellWord> find_option_value(std::span<const ShellWord> words,
                                           std::string_view options);

// The options of an MPI launcher, up to the program that it starts.
std::optional<std::span<const ShellWord>> get_launcher_options(const ShellCommand& command);

struct ThreadOption {
  std::string program;
  int thread_count = 0;
  int line = 0;
};
std::optional<ThreadOption> find_thread_option(const ShellCommand& command);

struct BufferOption {
  std::string description;  // "sort -S 20G"
  Bytes size;
  double node_fraction = 0;  // Set instead of `size`.
  int line = 0;
};
std::optional<BufferOption> find_buffer_option(const ShellCommand& command);

}  // namespace jobfit
