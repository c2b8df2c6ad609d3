#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace jobfit {

inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
constexpr char to_lower_char(char c) {
  return c >= 'A' && c <= 'Z' ? static_cast<char>(c + 32) : c;
}

constexpr bool equal_ignoring_case(std::string_view a, std::string_view b) {
  return std::ranges::equal(a, b,
                            [](char x, char y) { return to_lower_char(x) == to_lower_char(y); });
}

constexpr std::string_view trim(std::string_view text) {
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

constexpr std::string_view get_base_name(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

// Consumes `text` through the first `separator`, and returns the part before the separator.
constexpr std::string_view consume_until(std::string_view& text, char separator) {
  const std::string_view head = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(head.size() + 1, text.size()));
  return head;
}

// Consumes and returns the next whitespace-delimited word.
constexpr std::string_view consume_word(std::string_view& text) {
  const auto* const begin = std::ranges::find_if_not(text, is_space);
  const auto* const end = std::find_if(begin, text.end(), is_space);
  text = {end, text.end()};
  return {begin, end};
}

// Fails unless all of `text` is a number.
template <class Number>
[[gnu::always_inline]] inline std::optional<Number> parse_number(std::string_view text) {
  Number value{};
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || rest != text.end()) return std::nullopt;
  return value;
}

std::string to_lower(std::string_view text);
std::string to_upper(std::string_view text);
std::vector<std::string_view> split(std::string_view text, char separator);
std::vector<std::string_view> split_words(std::string_view text);
std::string join(std::span<const std::string> parts, std::string_view separator);

// "1 core", "4 cores". `plural` is for irregular nouns.
std::string format_count(std::int64_t count, std::string_view noun, std::string_view plural = {});

// "1,234,567". Values of 100 or more are rounded to an integer.
std::string format_thousands(double number);

// Quotes `word` for a POSIX shell, only if necessary.
std::string quote_shell_word(std::string_view word);

// The letters, digits and underscores at the start of `text`.
std::string_view get_leading_identifier(std::string_view text);

// Whether the space-separated `list` contains `word`.
bool contains_word(std::string_view word, std::string_view list);

}  // namespace jobfit
