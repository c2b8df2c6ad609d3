// The colon-separated accounting file. Forks of Grid Engine append fields.

#include "base/cells.hpp"
#include "base/string_scanning.hpp"
#include "schedulers/gridengine/parsers/parsers.hpp"
#include "schedulers/gridengine/parsers/usage.hpp"

namespace jobfit::gridengine {
namespace {

// The column index of each Field.
constexpr std::array<size_t, kFieldNames.size()> kColumnIndexes{
    0, 1, 2, 3, 4, 5, 35, 31, 8, 9, 10, 11, 12, 13, 36, 34, 39, 41, 42, 47, 16, 46};
constexpr size_t kCategoryColumn = 39;
constexpr size_t kMinFieldCount = 43;
constexpr size_t kMinUnivaFieldCount = 49;

bool matches_format(const Lookahead& lookahead) {
  if (lookahead.line.size() < 2 * kMinFieldCount || !lookahead.line.substr(0, 64).contains(':') ||
      std::ranges::count(lookahead.line.substr(0, 4096), ':') + 1 <
          std::ptrdiff_t{kMinFieldCount}) {
    return false;
  }
  Cells cells;
  split_cells(lookahead.line.substr(0, 4096), ':', cells);
  return std::ranges::all_of(std::array{5, 8, 9, 10, 11, 34}, [&](int i) {
    return parse_number<std::uint64_t>(cells[i]).has_value();
  });
}

// The category (the job's options) may contain colons. The next field, iow, is a decimal.
void rejoin_category(Cells& cells) {
  size_t end = kCategoryColumn + 1;
  const auto is_decimal = [](std::string_view cell) {
    return cell.contains('.') && consume_decimal(cell) >= 0 && cell.empty();
  };
  while (end < cells.size() && !is_decimal(cells[end])) ++end;
  if (end > kCategoryColumn + 1 && end < cells.size())
    merge_cells(cells, kCategoryColumn, end - kCategoryColumn - 1);
}

void parse_log(ParseContext& context) {
  InputBuffer& input = context.input();
  UsageAggregator log(context);
  Cells cells;
  while (const auto line = input.peek_line()) {
    split_cells(*line, ':', cells);
    rejoin_category(cells);
    const bool has_all_fields = cells.size() >= kMinFieldCount;
    if (!has_all_fields && context.is_at_format_start()) return;
    input.read_line();
    if (line->starts_with('#') || trim(*line).empty()) continue;
    if (!has_all_fields) {
      context.report_error(
          fmt("the record has {} of at least {} fields", cells.size(), kMinFieldCount));
      continue;
    }
    UsageFields usage;
    const size_t usable_count = cells.size() >= kMinUnivaFieldCount ? cells.size() : kMinFieldCount;
    for (size_t field = 0; field < kColumnIndexes.size(); ++field) {
      if (kColumnIndexes[field] < usable_count)
        usage[static_cast<Field>(field)] = cells[kColumnIndexes[field]];
    }
    log.add(usage, context.origin());
  }
}

}  // namespace

const Parser kAccounting{"Grid Engine accounting", matches_format, parse_log};

}  // namespace jobfit::gridengine
