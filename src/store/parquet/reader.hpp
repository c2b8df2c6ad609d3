#pragma once

#include <memory>
#include <span>

#include "base/file.hpp"
#include "store/parquet/footer.hpp"

namespace jobfit::parquet {

// One decoded column of one row group. A default-constructed Column is null in every row.
class Column {
 public:
  std::optional<std::int64_t> get_number(size_t row) const {
    return has_value(row) ? std::optional(get_value(row)) : std::nullopt;
  }
  // Null reads as empty.
  std::string_view get_text(size_t row) const {
    return has_value(row) ? texts_[get_value(row)] : "";
  }

 private:
  friend class Reader;

  std::int64_t get_value(size_t row) const { return values_[values_.size() == 1 ? 0 : row]; }
  bool has_value(size_t row) const {
    return !values_.empty() && (present_.empty() || present_[row] != 0);
  }

  std::vector<std::int64_t>
      values_;  // A number or an index into texts_: one per row, or one for all.
  std::vector<std::int64_t> present_;  // Empty if no row is null.
  std::vector<std::string_view> texts_;
  std::shared_ptr<char[]> page_;  // The buffer that texts_ point into.
};

// Reads a file that Writer wrote.
class Reader {
 public:
  // `name` identifies the file in error messages.
  static Result<Reader> open(Fd file, std::string name);

  int fd() const { return file_.get(); }
  const std::string& name() const { return name_; }
  std::span<const RowGroup> groups() const { return footer_.groups; }
  bool has_columns(const Schema& schema) const;

  // A column that the file lacks is null, so that a later version can add some.
  Result<Column> read_column(size_t group, std::string_view name, Type type) const;
  std::optional<Range> get_range(size_t group, std::string_view name) const;

  Result<std::string> read_bytes(std::int64_t offset, std::int64_t size) const;

 private:
  Reader(Fd file, std::string name) : file_(std::move(file)), name_(std::move(name)) {}

  const Chunk* find_chunk(size_t group, std::string_view name, Type type) const;
  static Column decode_column(std::string_view bytes, const Chunk& chunk, Type type,
                              size_t row_count);
  std::unexpected<Error> make_corruption_error(std::string_view reason) const;

  Fd file_;
  std::string name_;
  std::int64_t size_ = 0;
  Footer footer_;
};

}  // namespace jobfit::parquet
