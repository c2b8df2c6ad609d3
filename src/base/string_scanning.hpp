#pragma once

// Helpers for parsing log lines.

#include <optional>
#include <string_view>

#include "base/text.hpp"

namespace jobfit {

// Removes `prefix` if `text` starts with it.
constexpr bool consume_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

constexpr bool consume_suffix(std::string_view& text, std::string_view suffix) {
  if (!text.ends_with(suffix)) return false;
  text.remove_suffix(suffix.size());
  return true;
}

// The text after the first `delimiter`; empty if there is no delimiter.
constexpr std::string_view get_text_after(std::string_view text, std::string_view delimiter) {
  const size_t offset = text.find(delimiter);
  return offset == std::string_view::npos ? std::string_view()
                                          : text.substr(offset + delimiter.size());
}

// The text before the first `delimiter`; all of `text` if there is no delimiter.
constexpr std::string_view get_text_before(std::string_view text, std::string_view delimiter) {
  return text.substr(0, text.find(delimiter));
}

constexpr std::string_view get_text_between(std::string_view text, std::string_view open,
                                            std::string_view close) {
  return get_text_before(get_text_after(text, open), close);
}

constexpr std::string_view get_first_word(std::string_view text) { return consume_word(text); }

constexpr std::string_view get_leading_digits(std::string_view text) {
  return {text.begin(), std::ranges::find_if_not(text, is_digit)};
}

constexpr bool starts_with_digit(std::string_view text) {
  return !text.empty() && is_digit(text.front());
}

constexpr bool starts_with_ignoring_case(std::string_view text, std::string_view prefix) {
  return equal_ignoring_case(text.substr(0, prefix.size()), prefix);
}

// `needle` must be lower case. The search is anchored on a rare letter, for speed on prose.
constexpr bool contains_ignoring_case(std::string_view text, std::string_view needle) {
  const size_t rare_index = needle.find_first_of("jxzq");
  const size_t anchor_index = rare_index == std::string_view::npos ? 0 : rare_index;
  const char anchor = needle[anchor_index];
  for (const char letter : {anchor, anchor >= 'a' ? static_cast<char>(anchor - 32) : anchor}) {
    for (size_t offset = text.find(letter, anchor_index); offset != std::string_view::npos;
         offset = text.find(letter, offset + 1)) {
      if (starts_with_ignoring_case(text.substr(offset - anchor_index), needle)) return true;
    }
  }
  return false;
}

// The value of `key` in a `list` such as "cpu=4,mem=8G"; empty if `key` is absent.
constexpr std::string_view find_list_value(std::string_view list, std::string_view key,
                                           char separator = ',') {
  while (!list.empty()) {
    std::string_view item = trim(consume_until(list, separator));
    if (consume_prefix(item, key) && consume_prefix(item, "=")) return item;
  }
  return {};
}

constexpr std::string_view coalesce_values(std::string_view first, std::string_view second) {
  return first.empty() ? second : first;
}

template <class T>
constexpr std::optional<T> coalesce_values(const std::optional<T>& first,
                                           const std::optional<T>& second) {
  return first ? first : second;
}

// An empty optional compares less than any value.
template <class T>
constexpr void update_maximum(std::optional<T>& value, const std::optional<T>& other) {
  if (other > value) value = other;
}

}  // namespace jobfit
