#include "formats/table_rows.hpp"

namespace jobfit {
namespace {

constexpr size_t kMaxHeaderLength = 8192;
constexpr size_t kNotFound = std::string_view::npos;

constexpr bool is_column_name_char(char c) {
  return is_digit(c) || (to_lower_char(c) >= 'a' && to_lower_char(c) <= 'z') || c == '_' ||
         c == '%' || c == ':' || c == '-' || c == '+' || c == '.' || c == '/' || c == '(' ||
         c == ')';
}

// The most frequent character that cannot be part of a column name, or else a space.
char detect_separator(std::string_view header) {
  std::array<std::uint16_t, 256> counts{};
  char best = ' ';
  for (const char c : header.substr(0, kMaxHeaderLength)) {
    if (is_column_name_char(c) || c == ' ' || c == '"') continue;
    if (++counts[static_cast<unsigned char>(c)] > counts[static_cast<unsigned char>(best)])
      best = c;
  }
  if (best != ' ' || trim(header).contains(' ')) return best;
  return header.contains(':') ? ':' : ' ';
}

std::vector<std::string> parse_column_names(std::string_view header, char separator) {
  Cells cells = split_words(header);
  std::string storage;
  if (separator != ' ') split_quoted_cells(header, separator, cells, storage);
  std::vector<std::string> names;
  for (const std::string_view cell : cells) names.push_back(to_lower(trim(cell)));
  return names;
}

bool is_blank(std::string_view line, char separator) {
  return std::ranges::all_of(
      line, [&](char c) { return c == separator || c == '"' || c == '`' || is_space(c); });
}

// The marks of a mail quotation or a comment at the start of `line`. One following space is
// included. Several spaces pad a fixed-width column, and are not.
std::string_view get_quote_prefix(std::string_view line) {
  const size_t last_mark = line.substr(0, line.find_first_not_of("># ")).find_last_not_of(' ');
  if (last_mark == kNotFound) return {};
  const bool has_one_space = line.find_first_not_of(' ', last_mark + 1) == last_mark + 2;
  return line.substr(0, last_mark + (has_one_space ? 2 : 1));
}

bool is_ruler(std::string_view line) {
  return line.find_first_not_of("- \r") == kNotFound && line.contains("--");
}

}  // namespace

std::uint64_t find_header_fields(std::string_view line, FieldNames names) {
  if (line.size() > kMaxHeaderLength) return 0;
  line.remove_prefix(get_quote_prefix(line).size());
  const auto header_names = parse_column_names(line, detect_separator(line));
  std::uint64_t mask = 0;
  for (size_t field = 0; field < names.size(); ++field) {
    for (std::string_view aliases = names[field]; !aliases.empty();) {
      if (std::ranges::contains(header_names, consume_word(aliases)))
        mask |= std::uint64_t{1} << field;
    }
  }
  return mask;
}

TableRows::TableRows(ParseContext& context, FieldNames names, RowRepairCallback repair)
    : context_(context), repair_(std::move(repair)) {
  std::string_view header = context.input().read_line().value_or("");
  quote_prefix_ = get_quote_prefix(header);
  header.remove_prefix(quote_prefix_.size());
  separator_ = detect_separator(header);
  may_quote_ = header.contains('"') || std::string_view(",;\t").contains(separator_);
  column_names_ = parse_column_names(header, separator_);
  if (separator_ == ' ') {
    for (const std::string_view word : split_words(header))
      extents_.push_back(get_extent(word, header));
    consume_ruler();
  }
  find_columns(names);
}

// An empty quoted line may lack the prefix's trailing space.
std::string_view TableRows::remove_quote_prefix(std::string_view line) const {
  if (line.starts_with(quote_prefix_)) return line.substr(quote_prefix_.size());
  return quote_prefix_.starts_with(line) ? std::string_view() : line;
}

void TableRows::consume_ruler() {
  InputBuffer& input = context_.input();
  while (input.peek_line() == "") input.read_line();
  const std::string_view line = remove_quote_prefix(input.peek_line().value_or(""));
  if (!is_ruler(line)) return;
  const auto dashes = split_words(line);
  has_ruler_ = dashes.size() == extents_.size();
  for (size_t i = 0; has_ruler_ && i < dashes.size(); ++i)
    extents_[i] = get_extent(dashes[i], line);
  input.read_line();
}

TableRows::Extent TableRows::get_extent(std::string_view word, std::string_view line) {
  return {static_cast<size_t>(word.begin() - line.begin()), word.size()};
}

// Splitting on whitespace loses empty cells, so this assigns words to columns by alignment.
void TableRows::align_words() {
  const auto is_near = [](size_t a, size_t b) { return a <= b + 1 && b <= a + 1; };
  Cells aligned(extents_.size());
  auto column = extents_.begin();
  for (const std::string_view word : cells_) {
    const auto [start, width] = get_extent(word, line_);
    column = std::find_if(column, extents_.end(), [&](const Extent& extent) {
      return is_near(start, extent.start) || is_near(start + width, extent.start + extent.width);
    });
    if (column == extents_.end()) return;
    aligned[column++ - extents_.begin()] = word;
  }
  cells_ = std::move(aligned);
}

void TableRows::find_columns(FieldNames names) {
  const auto find_column = [&](std::string_view aliases, bool allow_truncated) {
    for (const std::string_view name : split_words(aliases)) {
      for (size_t index = 0; index < column_names_.size(); ++index) {
        const std::string& column_name = column_names_[index];
        if (!allow_truncated
                ? column_name == name
                : column_name.size() == extents_[index].width && column_name.size() >= 4 &&
                      name.starts_with(column_name) && !std::ranges::contains(columns_, index)) {
          return index;
        }
      }
    }
    return kNotFound;
  };
  for (const std::string_view aliases : names) columns_.push_back(find_column(aliases, false));
  // Above a ruler, a column name is truncated to the width of its column.
  for (size_t field = 0; field < names.size() && has_ruler_; ++field) {
    if (columns_[field] == kNotFound) columns_[field] = find_column(names[field], true);
  }
}

bool TableRows::split_by_ruler() {
  cells_.clear();
  size_t end = 0;
  for (const auto [start, width] : extents_) {
    if (end < line_.size() && !trim(line_.substr(end, start - end)).empty()) return false;
    cells_.push_back(line_.substr(std::min(start, line_.size()), width));
    end = start + width;
  }
  return end >= line_.size() || trim(line_.substr(end)).empty();
}

// Returns false if the line is not aligned with the ruler.
bool TableRows::split_row() {
  if (separator_ == ' ') {
    if (has_ruler_ && split_by_ruler()) return true;
    cells_.clear();
    std::string_view rest = line_;
    for (auto word = consume_word(rest); !word.empty(); word = consume_word(rest))
      cells_.push_back(word);
    return !has_ruler_;
  }
  if (may_quote_ && line_.contains('"')) {
    split_quoted_cells(line_, separator_, cells_, unquoted_);
  } else {
    split_cells(line_, separator_, cells_);
  }
  return true;
}

bool TableRows::is_repeated_header() const {
  return !is_digit(line_.front()) &&
         equal_ignoring_case(trim(cells_.front()), column_names_.front()) &&
         equal_ignoring_case(trim(cells_[cells_.size() / 2]), column_names_[cells_.size() / 2]);
}

bool TableRows::starts_another_table() const {
  return is_ruler(remove_quote_prefix(Lookahead{line_, context_.input().peek()}.next_line())) &&
         split_words(line_).size() > 1 && std::ranges::none_of(line_, is_digit);
}

bool TableRows::read_row() {
  InputBuffer& input = context_.input();
  constexpr int kMaxOtherLines = 32;
  for (int other_line_count = 0; const auto line = input.peek_line();) {
    line_ = quote_prefix_.empty() ? *line : remove_quote_prefix(*line);
    // A reply follows a quotation. A "#" may mark only the header.
    if (quote_prefix_.contains('>') && !line_.empty() && line_.size() == line->size()) return false;
    const bool is_caption =
        separator_ == ' ' && trim(line_).ends_with(':') && !is_digit(trim(line_).front());
    if (is_blank(line_, separator_) || is_caption) {
      input.read_line();
      continue;
    }
    const bool is_aligned = split_row();
    const size_t cell_count = cells_.size();
    const bool has_all_cells = cell_count == column_names_.size();
    if ((!has_all_cells || separator_ == ' ' || is_repeated_header()) &&
        context_.is_at_format_start())
      return false;
    if (separator_ == ' ' && starts_another_table()) return false;
    const std::int64_t line_end = input.offset() + std::ssize(*line);
    input.read_line();
    has_line_ending_ = input.offset() > line_end;
    if (allows_other_text_ && (!has_all_cells || !is_aligned)) {
      if (++other_line_count == kMaxOtherLines) return false;
      continue;
    }
    if (!has_all_cells && repair_) repair_(*this, cells_);
    // Alignment is meaningful only if the line is padded with runs of spaces.
    if (separator_ == ' ' && cells_.size() > 2 && cells_.size() < column_names_.size() &&
        line_.contains("   ")) {
      align_words();
    }
    if (cells_.size() == column_names_.size()) return true;
    if (cells_.empty()) continue;
    context_.report_error(fmt("the row has {} where the header has {}",
                              format_count(static_cast<std::int64_t>(cell_count), "field"),
                              column_names_.size()));
  }
  return false;
}

}  // namespace jobfit
