#include "query/report/organisation.hpp"

#include "base/cells.hpp"
#include "base/string_scanning.hpp"
#include "base/text.hpp"

namespace jobfit {
namespace {

std::string make_member_key(std::string_view cell) {
  for (const std::string_view prefix : {"user:", "account:", "group:"}) {
    if (starts_with_ignoring_case(cell, prefix))
      return fmt("{}{}", prefix, trim(cell.substr(prefix.size())));
  }
  return fmt("user:{}", cell);
}

struct Entry {
  std::string member;
  std::string unit;
};

Entry parse_entry(std::string_view line) {
  line = trim(get_text_before(line, " # "));
  const size_t separator = line.find_first_of(",;\t|=");
  if (separator == std::string_view::npos) {
    std::string_view member = consume_word(line);
    consume_suffix(member, ":");
    return {std::string(member), normalize_unit_path(line)};
  }
  Cells cells;
  std::string storage;
  split_quoted_cells(line, line[separator], cells, storage);
  const std::vector<std::string> levels(cells.begin() + 1, cells.end());
  return {std::string(trim(cells.front())), normalize_unit_path(join(levels, "/"))};
}

bool is_header_cell(std::string_view member) {
  return std::ranges::contains(split_words("user login username member"), to_lower(member));
}

}  // namespace

std::string normalize_unit_path(std::string_view text) {
  std::vector<std::string> levels;
  for (const std::string_view level : split(text, '/')) {
    if (!trim(level).empty()) levels.emplace_back(trim(level));
  }
  return join(levels, "/");
}

Result<Organisation> Organisation::read(const Path& file) {
  return read_file(file).and_then(
      [&](const std::string& text) { return parse(text, file.native()); });
}

Result<Organisation> Organisation::parse(std::string_view text, std::string_view file_name) {
  constexpr int kMaxDepth = 16;
  if (text.contains('\0')) return make_error("{} is not UTF-8 text", file_name);
  consume_prefix(text, kByteOrderMark);
  const char line_end = text.contains('\n') ? '\n' : '\r';
  Organisation organisation;
  for (int line_number = 1; !text.empty(); ++line_number) {
    const std::string_view line = trim(consume_until(text, line_end));
    const auto [member, unit] = parse_entry(line);
    // Skip a comment, an empty row, or a member without a unit.
    if (line.starts_with('#') || unit.empty() || member.empty()) continue;
    if (std::ranges::count(unit, '/') >= kMaxDepth)
      return make_error("{}:{}: more than {} levels", file_name, line_number, kMaxDepth);
    const auto [entry, is_new] = organisation.units_.emplace(make_member_key(member), unit);
    if (entry->second != unit && !is_header_cell(member)) {
      return make_error("{}:{}: {} is already in {}", file_name, line_number, member,
                        entry->second);
    }
  }
  if (organisation.units_.empty())
    return make_error("{} has no line such as: ann, Science/Physics", file_name);
  return organisation;
}

std::string Organisation::find_unit(std::string_view user, std::string_view account,
                                    std::string_view group) const {
  for (const std::string& key :
       {fmt("user:{}", user), fmt("account:{}", account), fmt("group:{}", group)}) {
    if (const auto found = units_.find(key); found != units_.end()) return found->second;
  }
  return {};
}

}  // namespace jobfit
