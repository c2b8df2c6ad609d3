#include "model/program_options.hpp"

#include "base/string_scanning.hpp"

namespace jobfit {

const BufferedProgram* find_buffered_program(std::string_view program) {
  const auto* const tool = std::ranges::find(kBufferedPrograms, program, &BufferedProgram::program);
  return tool == kBufferedPrograms.end() ? nullptr : tool;
}

std::optional<OptionValue> find_argument_value(std::span<const std::string_view> arguments,
                                               std::string_view options) {
  for (size_t index = 0; index < arguments.size(); ++index) {
    const std::string_view argument = arguments[index];
    if (!argument.starts_with('-')) continue;
    if (contains_word(argument, options) && index + 1 < arguments.size())
      return OptionValue{arguments[index + 1], index + 1};
    std::string_view value = argument;
    if (contains_word(consume_until(value, '='), options)) return OptionValue{value, index};
    const bool has_attached_value =
        argument.size() > 2 && (is_digit(argument[2]) || argument[2] == '$');
    if (has_attached_value && contains_word(argument.substr(0, 2), options))
      return OptionValue{argument.substr(2), index};
  }
  return std::nullopt;
}

std::optional<BufferArguments> parse_buffer_arguments(const BufferedProgram& tool,
                                                      std::span<const std::string_view> arguments) {
  if (!tool.subcommand.empty() && (arguments.size() < 2 || arguments[1] != tool.subcommand))
    return std::nullopt;
  BufferArguments buffer{.value = find_argument_value(arguments, tool.options)};
  if (!tool.thread_options.empty()) {
    if (const auto threads = find_argument_value(arguments, tool.thread_options))
      buffer.thread_count = std::max(parse_number<int>(threads->text).value_or(1), 1);
  }
  if (!buffer.value) return buffer;
  if (std::string_view text = buffer.value->text; consume_suffix(text, "%")) {
    buffer.node_fraction = parse_number<double>(text).value_or(0) / 100;
  } else {
    buffer.size = parse_bytes(text, tool.default_unit).value_or(Bytes()) * buffer.thread_count;
  }
  return buffer;
}

std::optional<Bytes> parse_java_heap_size(std::string_view text) {
  size_t value_offset = 0;
  for (const std::string_view option : {"-Xmx", "-XX:MaxHeapSize="}) {
    if (const size_t offset = text.rfind(option); offset != std::string_view::npos)
      value_offset = std::max(value_offset, offset + option.size());
  }
  if (value_offset == 0) return std::nullopt;
  const auto size = parse_bytes(get_leading_identifier(text.substr(value_offset)), kByte);
  return size ? std::optional(*size) : std::nullopt;
}

}  // namespace jobfit
