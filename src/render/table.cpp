#include "render/table.hpp"

#include <ranges>

#include "base/json.hpp"
#include "base/text.hpp"

namespace jobfit {
namespace {

template <class... Visitors>
struct Overloaded : Visitors... {
  using Visitors::operator()...;
};

std::string quote_json_string(std::string_view text) {
  return Json(text).dump(-1, ' ', false, Json::error_handler_t::replace);
}

void append_text(std::string& line, std::string_view text, bool is_json) {
  const auto is_plain = [](char c) { return c > ',' && c < 127 && c != ';' && c != '\\'; };
  if (text.empty() || !std::ranges::all_of(text, is_plain) || text[0] == '-' || text[0] == '=' ||
      text[0] == '@') {
    const bool is_terminal = get_stdout().is_terminal();
    line += is_json ? quote_json_string(text)
                    : escape_csv_field(is_terminal ? sanitize_text(text) : text);
    return;
  }
  if (is_json) line += '"';
  line += text;
  if (is_json) line += '"';
}

// Appends `cell` as JSON or CSV. Hot path: runs for every cell of millions of rows.
void append_value(std::string& line, const Cell& cell, bool is_json) {
  const auto append_null = [&](std::monostate) { line += is_json ? "null" : ""; };
  const auto append_number = [&](auto value) {
    std::array<char, 32> digits;
    line.append(digits.begin(), std::to_chars(digits.begin(), digits.end(), value).ptr);
  };
  const auto append_real = [&](double x) {
    if (!std::isfinite(x))
      append_null({});
    else if (std::abs(x) < 1e15 && x == static_cast<double>(static_cast<std::int64_t>(x)))
      append_number(static_cast<std::int64_t>(x));
    else
      append_number(x);
  };
  std::visit(
      Overloaded{append_null, append_real, [&](bool flag) { line += flag ? "true" : "false"; },
                 [&](std::int64_t count) { append_number(count); },
                 [&](Bytes size) { append_number(size.count()); },
                 [&](Ratio ratio) { append_real(ratio.value); },
                 [&](Seconds duration) { append_real(duration.count()); },
                 [&](Timestamp time) { append_text(line, format_utc_time(time), is_json); },
                 [&](const std::string& text) { append_text(line, text, is_json); }},
      cell.value);
}

std::string format_cell(const Cell& cell) {
  return std::visit(
      Overloaded{[](std::monostate) { return std::string("-"); },
                 [](const std::string& text) { return sanitize_text(text); },
                 [](bool flag) { return std::string(flag ? "yes" : "no"); },
                 [](std::int64_t count) { return std::to_string(count); },
                 [](double x) { return fmt("{:.{}f}", x, std::abs(x) < 100 ? 1 : 0); },
                 [](Ratio ratio) { return std::to_string(std::llrint(ratio.value * 100)) + '%'; },
                 [](Bytes size) { return to_string(size); },
                 [](Seconds duration) { return format_duration(duration); },
                 [](Timestamp time) { return format_local_time(time); }},
      cell.value);
}

constexpr std::string_view kColumnSeparator = "  ";

}  // namespace

std::string escape_csv_field(std::string_view text) {
  const bool is_formula = !text.empty() && std::string_view("=+-@\t\r").contains(text.front());
  std::string field = is_formula ? "'" : "";
  for (const char c : text) field.append(c == '"' ? 2 : 1, c);
  return text.find_first_of(",;\"\t\r\n") == std::string_view::npos ? field : '"' + field + '"';
}

Table::Table(std::vector<Column> columns, Format format)
    : columns_(std::move(columns)), format_(format) {
  std::vector<std::string> header;
  for (Column& column : columns_) {
    if (column.key.empty()) continue;
    column.key = format_ == Format::json ? quote_json_string(column.key) + ": "
                                         : escape_csv_field(column.key);
    header.push_back(column.key);
  }
  if (format_ == Format::csv) get_stdout().print_line(join(header, ","));
  if (format_ != Format::terminal) return;
  std::vector<Cell> titles;
  for (const Column& column : columns_) {
    if (!column.title.empty()) layout_.push_back({titles.size()});
    titles.emplace_back(column.title, TextStyle::dim);
  }
  buffer_row(titles);
  for (ColumnLayout& column : layout_) column.is_text = false;
}

void Table::add_row(std::vector<Cell> row) {
  if (format_ == Format::terminal) {
    buffer_row(row);
    return;
  }
  const bool is_json = format_ == Format::json;
  std::string line;
  line.reserve(1000);
  line = is_json ? (written_row_count_++ == 0 ? "[\n  {" : ",\n  {") : "";
  std::string_view separator;
  for (size_t i = 0; i < columns_.size(); ++i) {
    if (columns_[i].key.empty()) continue;
    line += std::exchange(separator, is_json ? ", " : ",");
    if (is_json) line += columns_[i].key;
    append_value(line, row[i], is_json);
  }
  get_stdout().print(line += is_json ? '}' : '\n');
}

void Table::finish() {
  if (format_ == Format::json) get_stdout().print_line(written_row_count_ == 0 ? "[]" : "\n]");
  if (layout_.empty()) return;
  shrink_columns();
  for (const std::string& row : buffered_rows_) print_buffered_row(row);
}

void Table::buffer_row(std::span<const Cell> row) {
  std::string& cells = buffered_rows_.emplace_back();
  cells.reserve(kTerminalWidth);
  for (ColumnLayout& column : layout_) {
    const Cell& cell = row[column.index];
    const std::string text = format_cell(cell);
    column.width = std::max(column.width, get_display_width(text));
    column.is_text |= std::holds_alternative<std::string>(cell.value);
    cells += static_cast<char>(cell.style);
    cells.append(text) += '\t';
  }
}

// Shrinks the widest text column until the table fits. The first column, the row's key, is exempt.
void Table::shrink_columns() {
  constexpr size_t kMinColumnWidth = 13;
  size_t total_width = 0;
  for (const ColumnLayout& column : layout_) total_width += column.width + kColumnSeparator.size();
  for (; total_width > kTerminalWidth + kColumnSeparator.size() && layout_.size() > 1;
       --total_width) {
    ColumnLayout& widest =
        *std::ranges::max_element(std::span(layout_).subspan(1), {},
                                  [](const ColumnLayout& c) { return c.is_text ? c.width : 0; });
    if (!widest.is_text || widest.width <= kMinColumnWidth) return;
    --widest.width;
  }
}

void Table::print_buffered_row(std::string_view row) const {
  const Stream& stream = get_stdout();
  std::string line;
  line.reserve(2 * kTerminalWidth);
  for (const ColumnLayout& column : layout_) {
    const auto style = static_cast<TextStyle>(row.front());
    row.remove_prefix(1);
    const std::string text = truncate_text(consume_until(row, '\t'), column.width);
    const size_t padding = column.width - get_display_width(text);
    line.append(column.is_text ? 0 : padding, ' ');
    line += stream.colorize(style, text);
    line.append((column.is_text ? padding : 0) + kColumnSeparator.size(), ' ');
  }
  line.erase(line.find_last_not_of(' ') + 1);
  stream.print(line += '\n');
}

}  // namespace jobfit
