#pragma once

// The options that set a program's memory, for both job scripts and running processes.

#include <array>
#include <optional>
#include <span>
#include <string_view>

#include "model/request_rounding.hpp"

namespace jobfit {

struct BufferedProgram {
  std::string_view program;
  std::string_view options;  // Separated by spaces, the usual one first.
  Bytes default_unit;
  bool uses_temporary_files = false;  // A smaller buffer costs only time.
  std::string_view subcommand;        // If not empty, the only one that has the buffer.
  std::string_view thread_options;    // If not empty, each thread has a buffer.
};
inline constexpr auto kBufferedPrograms = std::to_array<BufferedProgram>({
    {"sort", "-S --buffer-size", kKiB, true},
    {"samtools", "-m", kByte, true, "sort", "-@ --threads"},
    {"bcftools", "--max-mem", kByte},
    {"spades.py", "-m --memory", kGiB},
    {"metaspades.py", "-m --memory", kGiB},
    {"STAR", "--limitBAMsortRAM --limitGenomeGenerateRAM", kByte},
    {"Trinity", "--max_memory", kGiB},
    {"plink", "--memory", kMiB},
    {"plink2", "--memory", kMiB},
    {"spark-submit", "--driver-memory", kMiB},
});

// Returns null if `program`, a base name, is not in kBufferedPrograms.
const BufferedProgram* find_buffered_program(std::string_view program);

struct OptionValue {
  std::string_view text;
  size_t index = 0;  // Of the argument that contains `text`.
};

// The value of the first of `options` (separated by spaces): "-t 4", "-t4" or "--threads=4".
std::optional<OptionValue> find_argument_value(std::span<const std::string_view> arguments,
                                               std::string_view options);

struct BufferArguments {
  std::optional<OptionValue> value;  // Absent if the program uses its default buffer.
  Bytes size;                        // Over all threads.
  double node_fraction = 0;          // Set instead of `size`.
  int thread_count = 1;
};

// `arguments` start with the program. Absent if they select a subcommand without a buffer.
std::optional<BufferArguments> parse_buffer_arguments(const BufferedProgram& tool,
                                                      std::span<const std::string_view> arguments);

// The maximum heap of a JVM without -Xmx, as a fraction of its cgroup's limit.
inline constexpr double kDefaultHeapFraction = 0.25;

// The last -Xmx or -XX:MaxHeapSize in `text`.
std::optional<Bytes> parse_java_heap_size(std::string_view text);

// A program needs memory in addition to its heap or buffer of `size`.
constexpr Bytes compute_setting_request(Bytes size) { return round_request(size * 1.1); }

}  // namespace jobfit
