#include "model/host_names.hpp"

#include "base/format.hpp"
#include "base/string_scanning.hpp"

namespace jobfit {
namespace {

constexpr size_t kMaxHostCount = 100'000;

// Appends `prefix` plus each expansion of `pattern` to `names`.
bool expand_pattern(const std::string& prefix, std::string_view pattern, int depth,
                    std::vector<std::string>& names) {
  if (names.size() >= kMaxHostCount || depth > 4 || prefix.size() + pattern.size() > 65536)
    return false;
  if (!pattern.contains('[')) {
    names.push_back(prefix + std::string(pattern));
    return names.back().size() <= 255;
  }
  const std::string stem = prefix + std::string(consume_until(pattern, '['));
  for (const std::string_view range : split(consume_until(pattern, ']'), ',')) {
    const std::string_view first_text = get_text_before(range, "-");
    const auto first = parse_number<std::uint32_t>(first_text);
    const auto last =
        parse_number<std::uint32_t>(coalesce_values(get_text_after(range, "-"), first_text));
    if (!first || last < first || *last - *first > kMaxHostCount) return false;
    for (std::uint64_t number = *first; number <= *last; ++number) {
      const size_t previous_count = names.size();
      if (!expand_pattern(fmt("{}{:0{}}", stem, number, first_text.size()), pattern, depth + 1,
                          names) ||
          names.size() == previous_count) {
        return false;
      }
    }
  }
  return true;
}

}  // namespace

std::vector<std::string> expand_hosts(std::string_view list) {
  std::vector<std::string> names;
  while (!list.empty()) {
    size_t end = 0;
    for (bool in_brackets = false; end < list.size() && (in_brackets || list[end] != ','); ++end) {
      in_brackets = list[end] == '[' || (in_brackets && list[end] != ']');
    }
    if (!expand_pattern("", list.substr(0, end), 0, names)) return {};
    list.remove_prefix(std::min(end + 1, list.size()));
  }
  return names;
}

}  // namespace jobfit
