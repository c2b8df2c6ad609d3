#include "schedulers/script.hpp"

#include <cstdint>

#include "base/text.hpp"

namespace jobfit {

std::vector<ScriptLine> split_script_lines(std::string_view script) {
  std::vector<ScriptLine> lines;
  std::string_view rest = script.substr(script.starts_with(kByteOrderMark) ? 3 : 0);
  while (!rest.empty()) {
    const size_t begin = script.size() - rest.size();
    std::string_view text = consume_until(rest, '\n');
    while (text.ends_with('\r')) text.remove_suffix(1);
    lines.push_back({static_cast<int>(lines.size()) + 1, begin, script.size() - rest.size(), text});
  }
  return lines;
}

std::string apply_edits(std::string_view script, std::vector<Edit> edits) {
  std::ranges::stable_sort(edits, {}, [](const Edit& e) { return std::pair(e.begin, e.end); });
  std::string result;
  size_t offset = 0;
  for (const Edit& edit : edits) {
    if (edit.begin < offset) continue;
    result.append(script.substr(offset, edit.begin - offset)).append(edit.text);
    offset = edit.end;
  }
  return result.append(script.substr(offset));
}

}  // namespace jobfit
