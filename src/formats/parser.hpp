#pragma once

#include <algorithm>
#include <span>
#include <string_view>

namespace jobfit {

class ParseContext;

inline constexpr size_t kSignatureWindow = 1024;

// A position in the input where a format may start.
struct Lookahead {
  std::string_view line;
  std::string_view text;  // The buffered text from the start of `line`.

  // A header has only column names, whereas nearly every log line has a digit near its start.
  bool may_be_header() const {
    return std::ranges::none_of(line.substr(0, 24), [](char c) { return c >= '0' && c <= '9'; });
  }
  std::string_view next_line() const {
    const std::string_view rest = text.substr(std::min(text.find('\n'), text.size() - 1) + 1);
    return rest.substr(0, rest.find('\n'));
  }
  bool contains_nearby(std::string_view needle, size_t max_distance = kSignatureWindow) const {
    return text.substr(0, max_distance).contains(needle);
  }
};

// The parser of one format. docs/formats.md describes how to add one.
struct Parser {
  std::string_view name;  // The name that users know: "bjobs -l".
  // Called on many lines of unrelated text, so it must reject them quickly.
  bool (*matches)(const Lookahead& lookahead);
  // Consumes the matched line and all following lines of this format.
  void (*parse)(ParseContext& context);
  // For a format embedded in other text: strings of at least ten bytes, one of which is within
  // kSignatureWindow of its start. A format without any is detected near the top of a file.
  std::span<const std::string_view> signatures;
  std::string_view trailer_signature;  // A signature that only job output can precede.
};

}  // namespace jobfit
