#pragma once

#include <functional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/cells.hpp"
#include "base/text.hpp"
#include "formats/parse_context.hpp"

namespace jobfit {

// The column names of a format, with one entry for each enumerator of its Field enum. An entry
// lists lower-case, space-separated aliases in order of preference.
using FieldNames = std::span<const std::string_view>;

// Bit N is set if the header `line` contains field N.
std::uint64_t find_header_fields(std::string_view line, FieldNames names);

template <class... Field>
constexpr std::uint64_t make_field_mask(Field... field) {
  return ((std::uint64_t{1} << std::to_underlying(field)) | ...);
}

// Parses a table with a header, whose columns may have any order and letter case. Cells are
// delimited by the header's separator (with CSV quoting), by a ruler of dashes, or by whitespace.
// Empty rows are skipped, and rows with the wrong cell count are reported.
class TableRows {
 public:
  // Called for a row with the wrong cell count. It may repair `cells`, or clear it to skip the row.
  using RowRepairCallback = std::function<void(TableRows& rows, Cells& cells)>;

  // Consumes the header line.
  TableRows(ParseContext& context, FieldNames names, RowRepairCallback repair = {});

  // For a table inside program output: other lines are skipped silently, and 32 in a row end it.
  void allow_other_text() { allows_other_text_ = true; }

  // Returns false at end of input, or where another table or format starts.
  bool read_row();

  // Empty if the table lacks the field.
  template <class Field>
  [[gnu::always_inline]] std::string_view operator[](Field field) const {
    const size_t index = get_column_index(field);
    if (index >= cells_.size()) return {};
    const std::string_view cell = cells_[index];
    return cell.empty() || (cell.front() > ' ' && cell.back() > ' ') ? cell : trim(cell);
  }
  template <class Field>
  size_t get_column_index(Field field) const {
    return columns_[std::to_underlying(field)];
  }
  template <class Field>
  bool has_field(Field field) const {
    return get_column_index(field) < column_names_.size();
  }

  std::span<const std::string> column_names() const { return column_names_; }  // In lower case.
  char separator() const { return separator_; }  // A space means whitespace.
  std::string_view line() const { return line_; }
  // False only for the last line of the input, which may then be truncated.
  bool has_line_ending() const { return has_line_ending_; }

 private:
  struct Extent {
    size_t start;
    size_t width;
  };

  static Extent get_extent(std::string_view word, std::string_view line);
  std::string_view remove_quote_prefix(std::string_view line) const;
  void consume_ruler();
  void find_columns(FieldNames names);
  bool split_row();
  bool split_by_ruler();
  void align_words();
  bool is_repeated_header() const;
  bool starts_another_table() const;

  ParseContext& context_;
  RowRepairCallback repair_;
  char separator_;
  bool may_quote_;
  std::string quote_prefix_;  // The header's "> " or "# ", which is removed from each line.
  std::vector<std::string> column_names_;
  std::vector<Extent> extents_;  // Of the ruler's segments, or else of the column names.
  bool has_ruler_ = false;
  bool allows_other_text_ = false;
  std::vector<size_t> columns_;
  std::string_view line_;
  bool has_line_ending_ = true;
  Cells cells_;
  std::string unquoted_;
};

}  // namespace jobfit
