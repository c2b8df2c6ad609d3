#pragma once

#include <deque>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/bytes.hpp"
#include "base/time.hpp"
#include "render/terminal.hpp"

namespace jobfit {

enum class Format { terminal, json, csv };

// A fraction: 0.25 in JSON and CSV, 25% on a terminal.
struct Ratio {
  double value;
};

struct Cell {
  using Value = std::variant<std::monostate, std::string, bool, std::int64_t, double, Ratio, Bytes,
                             Seconds, Timestamp>;
  Value value;  // Unknown is null in JSON, empty in CSV and "-" on a terminal.
  TextStyle style = TextStyle::plain;

  Cell() = default;
  template <std::convertible_to<Value> T>
  Cell(T content, TextStyle text_style = TextStyle::plain)
      : value(std::move(content)), style(text_style) {}
  template <class T>
  Cell(const std::optional<T>& content, TextStyle text_style = TextStyle::plain)
      : Cell(content ? Cell(*content, text_style) : Cell()) {}
};

inline Cell make_text_cell(std::string_view text) {
  return text.empty() ? Cell() : Cell(std::string(text));
}

struct Column {
  std::string key;    // In JSON and CSV; empty for a column that is terminal-only.
  std::string title;  // On a terminal; empty for a hidden column.
};

// Writes rows to stdout in any Format. JSON and CSV are streamed. Terminal rows are buffered until
// `finish`, which shrinks the text columns to fit kTerminalWidth.
class Table {
 public:
  Table(std::vector<Column> columns, Format format);

  void add_row(std::vector<Cell> row);
  void finish();

 private:
  struct ColumnLayout {
    size_t index;  // In columns_.
    size_t width = 0;
    bool is_text = false;
  };

  void buffer_row(std::span<const Cell> row);
  void shrink_columns();
  void print_buffered_row(std::string_view row) const;

  std::vector<Column> columns_;
  Format format_;
  size_t written_row_count_ = 0;
  std::vector<ColumnLayout> layout_;  // Of the columns that a terminal shows.
  // Each cell is a byte with its style, its sanitized text, and a tab.
  std::deque<std::string> buffered_rows_;
};

// Quotes `text` if needed, and prefixes "'" if a spreadsheet would evaluate it as a formula.
std::string escape_csv_field(std::string_view text);

}  // namespace jobfit
