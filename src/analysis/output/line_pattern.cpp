#include "analysis/output/line_pattern.hpp"

#include "base/string_scanning.hpp"

namespace jobfit {
namespace {

constexpr bool is_letter(char c) { return to_lower_char(c) >= 'a' && to_lower_char(c) <= 'z'; }

// The length of the capture at the start of `pattern`, or 0.
size_t get_capture_length(std::string_view pattern) {
  if (!pattern.starts_with("{size") && !pattern.starts_with("{limit")) return 0;
  return pattern.find('}') + 1;
}

std::optional<Bytes> parse_size_unit(std::string_view text) {
  constexpr int kWordSize = 8;
  if (equal_ignoring_case(text, "w") || equal_ignoring_case(text, "words"))
    return kByte * kWordSize;
  if (text.size() != 2 || to_lower_char(text[1]) != 'w') return parse_unit(text);
  return parse_unit(text.substr(0, 1)).transform([](Bytes unit) { return unit * kWordSize; });
}

// Consumes "1,024 bytes", "1.5GiB" or "126MW".
std::optional<Bytes> consume_size(std::string_view& text, std::optional<Bytes> default_unit) {
  std::string_view rest = trim(text);
  std::string digits;
  while (!rest.empty() && digits.size() < 32) {
    const bool is_separator =
        (rest[0] == '.' || rest[0] == ',') && !digits.empty() && starts_with_digit(rest.substr(1));
    if (!is_digit(rest[0]) && !is_separator) break;
    if (rest[0] != ',') digits += rest[0];
    rest.remove_prefix(1);
  }
  const auto amount = parse_number<double>(digits);
  if (!amount) return std::nullopt;
  const std::string_view suffix = trim(rest);
  const std::string_view word(suffix.begin(), std::ranges::find_if_not(suffix, is_letter));
  const auto unit = parse_size_unit(word);
  if (!unit && !default_unit) return std::nullopt;
  text = {unit ? word.end() : rest.begin(), text.end()};
  return (unit ? *unit : *default_unit) * *amount;
}

bool is_message_start(std::string_view line, size_t offset) {
  const std::string_view prefix = trim(line.substr(0, offset));
  return prefix.empty() || std::string_view(":]|)>*{!=").contains(prefix.back()) ||
         prefix.ends_with(" -");
}

// Matches `segment`, which has no "*", exactly at `offset`. Sets the end and the sizes of `match`.
bool match_segment(std::string_view segment, std::string_view line, size_t offset,
                   PatternMatch& match) {
  std::string_view rest = line.substr(offset);
  const bool is_anchored = consume_prefix(segment, "^");
  const bool must_end_line = consume_suffix(segment, "$");
  PatternMatch result = match;
  while (!segment.empty()) {
    if (const size_t length = segment[0] == '{' ? get_capture_length(segment) : 0; length > 0) {
      const std::string_view capture = segment.substr(0, length - 1);
      const auto size = consume_size(rest, parse_size_unit(get_text_after(capture, ":")));
      if (!size) return false;
      if (*size > Bytes()) (capture.starts_with("{size") ? result.size : result.limit) = size;
      segment.remove_prefix(length);
      continue;
    }
    if (rest.empty() || to_lower_char(rest[0]) != to_lower_char(segment[0])) return false;
    rest.remove_prefix(1);
    segment.remove_prefix(1);
  }
  if ((is_anchored && !is_message_start(line, offset)) || (must_end_line && !trim(rest).empty()))
    return false;
  result.end = line.size() - rest.size();
  match = result;
  return true;
}

}  // namespace

// Each segment takes its earliest match, so no backtracking is needed.
std::optional<PatternMatch> match_pattern(std::string_view pattern, std::string_view line) {
  PatternMatch match;
  for (bool is_first = true; !pattern.empty(); is_first = false) {
    const std::string_view segment = consume_until(pattern, '*');
    size_t offset = match.end;
    while (offset <= line.size() && !match_segment(segment, line, offset, match)) ++offset;
    if (offset > line.size()) return std::nullopt;
    if (is_first) match.begin = offset;
  }
  return match;
}

std::string_view get_longest_literal(std::string_view pattern) {
  std::string_view longest;
  while (!pattern.empty()) {
    std::string_view segment = consume_until(pattern, '*');
    consume_prefix(segment, "^");
    consume_suffix(segment, "$");
    while (!segment.empty()) {
      size_t length = 0;
      while (length < segment.size() && get_capture_length(segment.substr(length)) == 0) ++length;
      if (length > longest.size()) longest = segment.substr(0, length);
      segment.remove_prefix(length + get_capture_length(segment.substr(length)));
    }
  }
  return longest;
}

}  // namespace jobfit
