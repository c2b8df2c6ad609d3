#include "base/text.hpp"

#include <cctype>
#include <cmath>

#include "base/format.hpp"

namespace jobfit {

std::string to_lower(std::string_view text) {
  std::string result(text);
  std::ranges::transform(result, result.begin(), to_lower_char);
  return result;
}

std::string to_upper(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = c >= 'a' && c <= 'z' ? static_cast<char>(c - 32) : c;
  return result;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  const bool has_trailing_separator = text.ends_with(separator);
  while (!text.empty()) parts.push_back(consume_until(text, separator));
  if (has_trailing_separator) parts.emplace_back();
  return parts;
}

std::vector<std::string_view> split_words(std::string_view text) {
  std::vector<std::string_view> result;
  for (auto word = consume_word(text); !word.empty(); word = consume_word(text))
    result.push_back(word);
  return result;
}

std::string join(std::span<const std::string> parts, std::string_view separator) {
  std::string text;
  for (const std::string& part : parts) {
    if (&part != parts.data()) text += separator;
    text += part;
  }
  return text;
}

std::string format_count(std::int64_t count, std::string_view noun, std::string_view plural) {
  if (count == 1) return fmt("1 {}", noun);
  return plural.empty() ? fmt("{} {}s", count, noun) : fmt("{} {}", count, plural);
}

std::string quote_shell_word(std::string_view word) {
  const auto is_safe_char = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("%+,-./:=@_").contains(static_cast<char>(c));
  };
  if (!word.empty() && std::ranges::all_of(word, is_safe_char)) return std::string(word);
  std::string quoted = "'";
  for (const char c : word)
    quoted += c == '\'' ? std::string_view("'\\''") : std::string_view(&c, 1);
  return quoted + "'";
}

std::string format_thousands(double number) {
  if (number > 0 && number < 0.1) return number < 0.001 ? "<0.001" : fmt("{:.3f}", number);
  if (number < 100 && number != std::floor(number)) return fmt("{:.1f}", number);
  std::string text = fmt("{:.0f}", number);
  for (auto comma = std::ssize(text) - 3; comma > 0; comma -= 3) text.insert(comma, ",");
  return text;
}

std::string_view get_leading_identifier(std::string_view text) {
  const auto is_identifier_char = [](char c) {
    return c == '_' || is_digit(c) || (to_lower_char(c) >= 'a' && to_lower_char(c) <= 'z');
  };
  return {text.begin(), std::ranges::find_if_not(text, is_identifier_char)};
}

bool contains_word(std::string_view word, std::string_view list) {
  if (word.empty() || word.contains(' ')) return false;
  for (size_t offset = list.find(word); offset != std::string_view::npos;
       offset = list.find(word, offset + 1)) {
    const size_t end = offset + word.size();
    if ((offset == 0 || list[offset - 1] == ' ') && (end == list.size() || list[end] == ' '))
      return true;
  }
  return false;
}

}  // namespace jobfit
