#include "render/terminal.hpp"

#include <unistd.h>

#include <array>
#include <cmath>
#include <utility>

#include "base/host.hpp"
#include "base/text.hpp"

namespace jobfit {
namespace {

bool is_continuation_byte(char byte) { return (byte & 0xC0) == 0x80; }

// The byte length of the first character of `text`, or 0 for a control character or invalid UTF-8.
size_t get_printable_length(std::string_view text) {
  const auto lead_byte = static_cast<unsigned char>(text.front());
  if (lead_byte < 0x80) return lead_byte >= 0x20 && lead_byte != 0x7F ? 1 : 0;
  const size_t length = std::countl_one(lead_byte);
  const bool is_valid = lead_byte >= 0xC2 && length <= 4 && length <= text.size() &&
                        std::ranges::all_of(text.substr(1, length - 1), is_continuation_byte);
  const bool is_c1_control =
      is_valid && lead_byte == 0xC2 && static_cast<unsigned char>(text[1]) < 0xA0;
  return is_valid && !is_c1_control ? length : 0;
}

// Has no early exit, so that the compiler vectorises it.
bool is_printable_ascii(std::string_view text) {
  unsigned char has_other = 0;
  for (const char byte : text) has_other |= static_cast<unsigned char>(byte - ' ') > '~' - ' ';
  return has_other == 0;
}

void collapse_spaces(std::string& text) {
  unsigned char has_pair = 0;
  const char* const bytes = text.data();
  for (size_t index = 1; index < text.size(); ++index)
    has_pair |= ((bytes[index - 1] ^ ' ') | (bytes[index] ^ ' ')) == 0;
  if (has_pair == 0) return;
  const auto is_pair = [](char first, char second) { return first == ' ' && second == ' '; };
  text.erase(std::ranges::unique(text, is_pair).begin(), text.end());
}

// The byte length of the first `width` columns of `text`, which must be sanitized.
size_t get_prefix_length(std::string_view text, size_t width) {
  size_t length = 0;
  while (width > 0 && length < text.size()) {
    const std::string_view chunk = text.substr(length, width);
    length += chunk.size();
    width -= get_display_width(chunk);
  }
  while (length < text.size() && is_continuation_byte(text[length])) ++length;
  return length;
}

// The byte length of the leading words of `text` that fit in `width` columns, or of its first word.
size_t find_line_break(std::string_view text, size_t width) {
  const size_t length = get_prefix_length(text, width);
  if (length == text.size()) return length;
  const size_t space = text.rfind(' ', length);
  return space != std::string_view::npos ? space : std::min(text.find(' '), text.size());
}

}  // namespace

Stream::Stream(std::FILE* file)
    : file_(file),
      is_terminal_(isatty(fileno(file)) == 1),
      use_color_(is_terminal_ && !get_environment_variable("NO_COLOR") &&
                 get_environment_variable("TERM") != "dumb") {}

std::string Stream::colorize(TextStyle style, std::string_view text) const {
  constexpr std::array kSgrCodes{"", "1", "2", "32", "33", "1;31"};
  if (!use_color_ || style == TextStyle::plain) return std::string(text);
  return fmt("\x1b[{}m{}\x1b[0m", kSgrCodes[std::to_underlying(style)], text);
}

void Stream::print(std::string_view text) const { std::fwrite(text.data(), 1, text.size(), file_); }
void Stream::print_line(std::string_view text) const { print(std::string(text) + '\n'); }

const Stream& get_stdout() {
  static const Stream stream(stdout);
  return stream;
}

const Stream& get_stderr() {
  static const Stream stream(stderr);
  return stream;
}

Result<> flush_output() {
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
    return make_errno_error("cannot write output");
  return {};
}

void print_message(std::string_view message) {
  std::string text = "jobfit: ";
  while (!message.empty()) text += sanitize_text(consume_until(message, '\n')) + '\n';
  get_stderr().print(text);
}

std::string sanitize_text(std::string_view text) {
  if (is_printable_ascii(text)) return std::string(text);
  std::string sanitized;
  while (!text.empty()) {
    const size_t length = get_printable_length(text);
    sanitized += length > 0 ? text.substr(0, length) : (is_space(text.front()) ? " " : "�");
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return sanitized;
}

size_t get_display_width(std::string_view text) {
  if (is_printable_ascii(text)) return text.size();
  return text.size() - std::ranges::count_if(text, is_continuation_byte);
}

std::string truncate_text(std::string_view text, size_t width) {
  if (get_display_width(text) <= width) return std::string(text);
  const size_t kept_width = width > 0 ? width - 1 : 0;
  if (is_printable_ascii(text)) return std::string(text.substr(0, kept_width)) + "…";
  return fmt("{:.{}}…", text, kept_width);
}

std::string wrap_text(std::string_view text, std::string_view prefix) {
  std::string words = sanitize_text(text);
  collapse_spaces(words);
  const size_t indent = get_display_width(prefix);
  std::string lines;
  lines.reserve(prefix.size() + words.size() + kTerminalWidth);
  lines += prefix;
  for (std::string_view rest = trim(words);; lines.append(indent, ' ')) {
    const size_t length = find_line_break(rest, kTerminalWidth - std::min(indent, kTerminalWidth));
    lines.append(rest, 0, length) += '\n';
    if (length == rest.size()) return lines;
    rest.remove_prefix(length + 1);
  }
}

std::string format_sparkline(std::span<const double> values, double max_value) {
  constexpr std::array kLevels{"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  std::string text;
  for (const double value : values) {
    text += kLevels[max_value > 0 ? std::lround(std::clamp(value / max_value, 0.0, 1.0) * 7) : 0];
  }
  return text;
}

std::string format_bar(double fraction, size_t width) {
  constexpr std::array kEighths{" ", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};
  const double filled = fraction > 0 ? fraction * static_cast<double>(width) : 0;
  std::string text;
  for (size_t column = 0; column < width; ++column) {
    text += kEighths[std::lround(std::clamp(filled - static_cast<double>(column), 0.0, 1.0) * 8)];
  }
  return text;
}

}  // namespace jobfit
