#include "model/array_id.hpp"

#include <map>
#include <ranges>

#include "base/format.hpp"
#include "base/string_scanning.hpp"
#include "model/job_id.hpp"

namespace jobfit {
namespace {

// bmod's buffer for an ID has 512 bytes, and a range takes at most 16.
constexpr size_t kMaxRangesPerId = 30;

struct IndexRange {
  std::int64_t first, last, step;
};

std::vector<IndexRange> parse_ranges(std::string_view index_list) {
  std::vector<IndexRange> ranges;
  while (!index_list.empty()) {
    std::string_view step = consume_until(index_list, ',');
    std::string_view last = consume_until(step, ':');
    const auto first = parse_number<std::uint32_t>(consume_until(last, '-'));
    if (!first) continue;
    ranges.emplace_back(*first, std::max(parse_number<std::uint32_t>(last).value_or(0), *first),
                        std::max(parse_number<std::uint32_t>(step).value_or(1), 1U));
  }
  return ranges;
}

std::vector<std::string> format_ranges(std::vector<std::int64_t> indexes) {
  std::ranges::sort(indexes);
  std::vector<std::string> ranges;
  const auto is_adjacent = [](std::int64_t a, std::int64_t b) { return b <= a + 1; };
  for (const auto run : std::views::chunk_by(indexes, is_adjacent)) {
    ranges.push_back(run.front() == run.back() ? std::to_string(run.front())
                                               : fmt("{}-{}", run.front(), run.back()));
  }
  return ranges;
}

}  // namespace

std::string_view get_index_list(std::string_view id) {
  id = strip_server_suffix(id);
  id.remove_prefix(get_leading_digits(id).size());
  if (!consume_prefix(id, "_[") && !consume_prefix(id, "_") && !consume_prefix(id, "[") &&
      !consume_prefix(id, "."))
    return {};
  return id.substr(0, id.find_first_of("%]"));
}

std::optional<std::int64_t> get_first_index(std::string_view id) {
  return parse_number<std::int64_t>(get_leading_digits(get_index_list(id)));
}

bool contains_index(std::string_view index_list, std::int64_t index) {
  return std::ranges::any_of(parse_ranges(index_list), [&](const IndexRange& range) {
    return index >= range.first && index <= range.last && (index - range.first) % range.step == 0;
  });
}

std::int64_t count_indexes(std::string_view index_list) {
  std::int64_t count = 0;
  for (const auto [first, last, step] : parse_ranges(index_list))
    count += (last - first) / step + 1;
  return count;
}

std::vector<std::int64_t> expand_indexes(std::string_view index_list, size_t max_count) {
  std::vector<std::int64_t> indexes;
  for (const auto [first, last, step] : parse_ranges(index_list)) {
    for (std::int64_t index = first; index <= last && indexes.size() < max_count; index += step)
      indexes.push_back(index);
  }
  return indexes;
}

std::vector<std::string> merge_element_ids(std::span<const std::string> ids,
                                           std::string_view prefix) {
  std::vector<std::string> merged;
  std::map<std::string_view, std::vector<const std::string*>> elements_by_number;
  for (const std::string& id : ids) {
    if (get_index_list(id).empty()) {
      merged.push_back(id);
    } else {
      elements_by_number[get_leading_digits(id)].push_back(&id);
    }
  }
  for (const auto& [number, elements] : elements_by_number) {
    if (elements.size() == 1) {
      merged.push_back(*elements.front());
      continue;
    }
    std::vector<std::int64_t> indexes;
    for (const std::string* id : elements)
      indexes.append_range(expand_indexes(get_index_list(*id)));
    const std::vector<std::string> ranges = format_ranges(std::move(indexes));
    for (const auto batch : std::views::chunk(ranges, kMaxRangesPerId))
      merged.push_back(fmt("{}{}{}]", number, prefix, join(batch, ",")));
  }
  return merged;
}

}  // namespace jobfit
