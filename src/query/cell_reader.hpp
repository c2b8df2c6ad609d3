#pragma once

#include "query/engine.hpp"
#include "store/history/column_conversion.hpp"

namespace jobfit {

// Reads the cells of a row in order. Null reads as zero or empty.
class CellReader {
 public:
  explicit CellReader(const SqlRow& row) : row_(row) {}

  std::string read_text() { return read_value<std::string>().value_or(""); }
  std::int64_t read_integer() { return read_value<std::int64_t>().value_or(0); }
  double read_double() { return read_value<double>().value_or(0); }
  std::optional<Bytes> read_size() {
    return read_value<std::int64_t>().transform([](auto count) { return Bytes(count); });
  }
  std::optional<Timestamp> read_time() {
    return read_value<std::int64_t>().transform(
        [](auto seconds) { return Timestamp(std::chrono::seconds(seconds)); });
  }

  // Reads a cell of a stored column into the field that it was stored from.
  template <class Field>
  void read_field(Field& field) {
    if constexpr (stored::Text<Field>) {
      stored::set_field(field, read_text());
    } else if (const auto number = read_value<std::int64_t>()) {
      stored::set_field(field, *number);
    }
  }

  template <class T>
  std::optional<T> read_value() {
    const T* value = index_ < row_.size() ? std::get_if<T>(&row_[index_++]) : nullptr;
    return value != nullptr ? std::optional(*value) : std::nullopt;
  }

 private:
  const SqlRow& row_;
  size_t index_ = 0;
};

}  // namespace jobfit
