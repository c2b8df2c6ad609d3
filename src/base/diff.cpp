#include "base/diff.hpp"

#include <vector>

#include "base/format.hpp"
#include "base/text.hpp"

namespace jobfit {
namespace {

constexpr size_t kContextLines = 3;
constexpr size_t kMaxLookahead = 24;

using Lines = std::span<const std::string_view>;

struct DiffLine {
  char sign;
  std::string_view line;  // Including its newline, if any.
};

std::vector<std::string_view> split_lines_with_newlines(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    lines.push_back(text.substr(0, std::min(text.find('\n'), text.size()) + 1));
    text.remove_prefix(lines.back().size());
  }
  return lines;
}

// The number of lines to skip in each sequence to reach a pair of equal lines.
std::pair<size_t, size_t> find_next_match(Lines old_lines, Lines new_lines) {
  if (old_lines.empty() || new_lines.empty()) return {old_lines.size(), new_lines.size()};
  for (size_t distance = 0; distance <= kMaxLookahead; ++distance) {
    for (size_t i = 0; i <= distance && i < old_lines.size(); ++i) {
      if (distance - i < new_lines.size() && old_lines[i] == new_lines[distance - i])
        return {i, distance - i};
    }
  }
  return {1, 1};
}

std::vector<DiffLine> compute_diff_lines(Lines old_lines, Lines new_lines) {
  std::vector<DiffLine> diff_lines;
  while (!old_lines.empty() || !new_lines.empty()) {
    const auto [removed, added] = find_next_match(old_lines, new_lines);
    const size_t unchanged = removed + added == 0 ? 1 : 0;
    for (const std::string_view line : old_lines.first(removed)) diff_lines.push_back({'-', line});
    for (const std::string_view line : new_lines.first(added)) diff_lines.push_back({'+', line});
    if (unchanged > 0) diff_lines.push_back({' ', old_lines.front()});
    old_lines = old_lines.subspan(removed + unchanged);
    new_lines = new_lines.subspan(added + unchanged);
  }
  return diff_lines;
}

}  // namespace

std::string format_unified_diff(std::string_view old_text, std::string_view new_text,
                                std::string_view file_name) {
  if (old_text == new_text) return {};
  const std::vector<DiffLine> diff_lines =
      compute_diff_lines(split_lines_with_newlines(old_text), split_lines_with_newlines(new_text));
  const auto is_in_hunk = [&](size_t index) {
    const auto window = std::span(diff_lines).subspan(index - std::min(index, kContextLines));
    return std::ranges::any_of(
        window.first(std::min(window.size(), std::min(index, kContextLines) + kContextLines + 1)),
        [](const DiffLine& diff_line) { return diff_line.sign != ' '; });
  };
  std::string diff = fmt("--- {0}\n+++ {0}\n", file_name);
  for (size_t index = 0, old_line = 0, new_line = 0; index < diff_lines.size();
       ++index, ++old_line, ++new_line) {
    std::string hunk;
    size_t old_count = 0;
    size_t new_count = 0;
    for (; index < diff_lines.size() && is_in_hunk(index); ++index) {
      hunk.append(1, diff_lines[index].sign).append(diff_lines[index].line);
      if (!hunk.ends_with('\n')) hunk += "\n\\ No newline at end of file\n";
      old_count += diff_lines[index].sign != '+' ? 1 : 0;
      new_count += diff_lines[index].sign != '-' ? 1 : 0;
    }
    if (hunk.empty()) continue;
    diff += fmt("@@ -{},{} +{},{} @@\n{}", old_line + (old_count > 0 ? 1 : 0), old_count,
                new_line + (new_count > 0 ? 1 : 0), new_count, hunk);
    old_line += old_count;
    new_line += new_count;
  }
  return diff;
}

}  // namespace jobfit
