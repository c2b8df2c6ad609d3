#include "measure/setting_parser.hpp"

#include "base/format.hpp"
#include "base/string_scanning.hpp"
#include "measure/command_name.hpp"
#include "model/program_options.hpp"

namespace jobfit {
namespace {

using Arguments = std::span<const std::string_view>;

std::string_view find_variable(std::string_view environment, std::string_view name) {
  return find_list_value(environment, name, '\0');
}

std::string_view find_last_value(std::string_view options, std::string_view prefix) {
  const size_t offset = options.rfind(prefix);
  return offset == std::string_view::npos ? ""
                                          : get_first_word(options.substr(offset + prefix.size()));
}

MemorySetting parse_heap_setting(Arguments arguments, std::string_view environment) {
  // In the order in which the JVM reads them. A later option overrides an earlier one.
  std::string options = fmt("{} {}", find_variable(environment, "JAVA_TOOL_OPTIONS"),
                            find_variable(environment, "JDK_JAVA_OPTIONS"));
  for (const std::string_view argument : get_interpreter_options(arguments)) {
    if (argument.starts_with("-X")) options.append(" ").append(argument);
  }
  options.append(" ").append(find_variable(environment, "_JAVA_OPTIONS"));
  if (const auto size = parse_java_heap_size(options))
    return {.kind = SettingKind::heap, .program = "java", .size = size};

  MemorySetting setting{
      .kind = SettingKind::default_heap, .program = "java", .fraction = kDefaultHeapFraction};
  if (const auto percent = parse_number<double>(find_last_value(options, "-XX:MaxRAMPercentage="));
      percent > 0 && percent <= 100) {
    setting.fraction = *percent / 100;
  }
  if (const auto memory = parse_bytes(find_last_value(options, "-XX:MaxRAM="), kByte))
    setting.size = *memory * setting.fraction;
  return setting;
}

}  // namespace

bool has_memory_setting(std::string_view program) {
  return program == "java" || find_buffered_program(program) != nullptr;
}

std::optional<MemorySetting> parse_memory_setting(std::string_view program, Arguments arguments,
                                                  std::string_view environment) {
  if (program == "java") return parse_heap_setting(arguments, environment);
  const BufferedProgram* const tool = find_buffered_program(program);
  const auto buffer = tool != nullptr ? parse_buffer_arguments(*tool, arguments) : std::nullopt;
  if (!buffer || (!buffer->value && !tool->uses_temporary_files)) return std::nullopt;
  return MemorySetting{
      .kind = buffer->value ? SettingKind::buffer : SettingKind::default_buffer,
      .program = std::string(program),
      .size = buffer->size > Bytes() ? std::optional(buffer->size) : std::nullopt,
      .fraction = buffer->node_fraction > 0 ? std::min(buffer->node_fraction, 1.0) : 0,
      .thread_count = buffer->thread_count};
}

std::optional<int> parse_rank_index(std::string_view environment) {
  for (const auto* name : {"OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_PROCID"}) {
    if (const auto index = parse_number<int>(find_variable(environment, name))) return index;
  }
  return std::nullopt;
}

}  // namespace jobfit
