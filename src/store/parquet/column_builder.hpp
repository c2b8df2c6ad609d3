#pragma once

#include <span>

#include "store/parquet/column.hpp"

namespace jobfit::parquet {

// One column's values for some consecutive rows, not yet encoded.
class ColumnBatch {
 public:
  // `row` must increase between calls. A skipped row is null; callers must skip empty text.
  void set(size_t row, std::int64_t number) {
    if (row != next_row_) gaps_.emplace_back(next_row_, row);
    next_row_ = row + 1;
    values_.push_back(number);
  }
  void set(size_t row, std::string_view text) {
    set(row, std::ssize(text));
    texts_ += text;
  }

  size_t get_text_size() const { return texts_.size(); }

 private:
  friend class ColumnBuilder;

  // Null rows. The first gap starts at row 0, so it includes the rows of earlier batches.
  struct Gap {
    size_t begin;
    size_t end;
  };

  std::vector<std::int64_t> values_;  // Numbers, or the sizes of the texts.
  std::vector<Gap> gaps_;
  size_t next_row_ = 0;
  std::string texts_;
};

// The uncompressed pages of one column of a row group.
struct ColumnPages {
  std::string dictionary;
  size_t entry_count = 0;  // Of `dictionary`, which is omitted if this is 0.
  std::string data;
  int encoding = code::kPlain;  // Of `data`.
  std::int64_t null_count = 0;
  std::optional<Range> range;
};

// Accumulates one column's values for the pending row group.
class ColumnBuilder {
 public:
  explicit ColumnBuilder(const ColumnSpec& spec)
      : type_(spec.type), uses_dictionary_(spec.encoding == Encoding::dictionary) {}

  // Also empties `batch`.
  void add_batch(ColumnBatch& batch);

  // Also empties the builder.
  ColumnPages encode_pages(size_t row_count);

 private:
  using Values = std::span<const std::int64_t>;

  // Most values fit in `key`, so a lookup rarely compares text.
  struct DictionaryEntry {
    std::uint64_t key = 0;  // A number, up to eight bytes of text, or the hash of a longer one.
    std::uint32_t size = 0;
    std::uint32_t offset = 0;  // Of a text, in plain_.
  };

  void mark_present(const ColumnBatch& batch);
  void add_numbers(Values values, std::span<std::int64_t> output);
  void add_texts(Values values, std::string_view texts, std::span<std::int64_t> output);
  std::string encode_levels(size_t row_count);

  // Returns the dictionary index of a value, and adds it if it is new. `text` is empty for a
  // number.
  std::int64_t find_or_add_entry(std::uint64_t key, std::string_view text);
  std::int64_t add_entry(std::uint64_t key, std::string_view text);
  size_t get_home_slot(std::uint64_t key) const;

  Type type_;
  bool uses_dictionary_;
  size_t value_count_ = 0;
  std::vector<std::uint8_t> present_;  // Empty until a value follows a null.
  // Values, or dictionary indexes. Empty while the dictionary has only one entry.
  std::vector<std::int64_t> numbers_;
  Range range_{INT64_MAX, INT64_MIN};
  std::string plain_;  // The dictionary or the texts, in PLAIN encoding.
  std::vector<DictionaryEntry> entries_;
  std::vector<std::uint32_t> slots_;  // Index + 1; 0 if free.
};

}  // namespace jobfit::parquet
