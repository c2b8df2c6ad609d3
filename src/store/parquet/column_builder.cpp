#include "store/parquet/column_builder.hpp"

#include <bit>

#include "store/parquet/encoding.hpp"
#include "store/parquet/wire.hpp"

namespace jobfit::parquet {
namespace {

constexpr size_t kMinSlotCount = 64;

void append_text(std::string& out, std::string_view text) {
  append_fixed(out, static_cast<std::uint32_t>(text.size()));
  out += text;
}

std::uint64_t compute_key(std::string_view text) {
  if (text.size() > sizeof(std::uint64_t)) return std::hash<std::string_view>()(text);
  std::uint64_t key = 0;
  for (const unsigned char byte : text) key = key << 8 | byte;
  return key;
}

}  // namespace

size_t ColumnBuilder::get_home_slot(std::uint64_t key) const {
  return (key * 0x9e3779b97f4a7c15) >> (std::countl_zero(slots_.size()) + 1);
}

[[gnu::always_inline]] inline std::int64_t ColumnBuilder::find_or_add_entry(std::uint64_t key,
                                                                            std::string_view text) {
  for (size_t slot = get_home_slot(key); slots_[slot] != 0;
       slot = (slot + 1) & (slots_.size() - 1)) {
    const DictionaryEntry& entry = entries_[slots_[slot] - 1];
    if (entry.key == key && entry.size == text.size() &&
        (text.size() <= sizeof key || plain_.compare(entry.offset, entry.size, text) == 0)) {
      return slots_[slot] - 1;
    }
  }
  return add_entry(key, text);
}

std::int64_t ColumnBuilder::add_entry(std::uint64_t key, std::string_view text) {
  if (text.empty()) {
    append_fixed(plain_, key);
  } else {
    append_text(plain_, text);
  }
  entries_.emplace_back(key, text.size(), plain_.size() - text.size());

  size_t index = entries_.size() - 1;
  if (entries_.size() * 4 > slots_.size()) {
    slots_.assign(slots_.size() * 4, 0);
    index = 0;
  }
  for (; index < entries_.size(); ++index) {
    size_t slot = get_home_slot(entries_[index].key);
    while (slots_[slot] != 0) slot = (slot + 1) & (slots_.size() - 1);
    slots_[slot] = static_cast<std::uint32_t>(index + 1);
  }
  return std::ssize(entries_) - 1;
}

void ColumnBuilder::mark_present(const ColumnBatch& batch) {
  if (batch.next_row_ == value_count_ + batch.values_.size()) return;
  if (present_.empty()) present_.assign(value_count_, 1);
  const size_t first_row = present_.size();
  present_.resize(batch.next_row_, 1);
  for (const auto [begin, end] : batch.gaps_) {
    const size_t first_null = std::max(begin, first_row);
    std::ranges::fill(std::span(present_).subspan(first_null, end - first_null), 0);
  }
}

void ColumnBuilder::add_numbers(Values values, std::span<std::int64_t> output) {
  Range range = range_;
  for (size_t index = 0; index < values.size(); ++index) {
    const std::int64_t number = values[index];
    range = {std::min(range.min, number), std::max(range.max, number)};
    output[index] = uses_dictionary_ ? find_or_add_entry(number, {}) : number;
  }
  range_ = range;
}

void ColumnBuilder::add_texts(Values values, std::string_view texts,
                              std::span<std::int64_t> output) {
  for (size_t index = 0; index < values.size(); ++index) {
    const std::string_view text = consume_bytes(texts, values[index]);
    if (uses_dictionary_) {
      output[index] = find_or_add_entry(compute_key(text), text);
    } else {
      append_text(plain_, text);
    }
  }
}

void ColumnBuilder::add_batch(ColumnBatch& batch) {
  const Values values = batch.values_;
  if (values.empty()) return;
  mark_present(batch);
  if (slots_.empty()) slots_.resize(kMinSlotCount);
  const size_t previous_count = numbers_.size();
  if (uses_dictionary_ || type_ == Type::number) numbers_.resize(previous_count + values.size());
  const auto output = std::span(numbers_).subspan(previous_count);
  if (type_ == Type::number) {
    add_numbers(values, output);
  } else {
    add_texts(values, batch.texts_, output);
  }
  if (entries_.size() == 1) {
    numbers_.clear();
  } else if (uses_dictionary_) {
    numbers_.insert(numbers_.begin(), value_count_ - previous_count, 0);
  }
  value_count_ += values.size();
  batch.values_.clear();
  batch.gaps_.clear();
  batch.next_row_ = 0;
  batch.texts_.clear();
}

std::string ColumnBuilder::encode_levels(size_t row_count) {
  std::string levels;
  if (present_.empty()) {
    encode_run(levels, 1, value_count_, 1);
    encode_run(levels, 0, row_count - value_count_, 1);
  } else {
    present_.resize(row_count);
    encode_hybrid(levels, std::vector<std::int64_t>(std::from_range, present_), 1);
  }
  return levels;
}

ColumnPages ColumnBuilder::encode_pages(size_t row_count) {
  ColumnPages pages{.entry_count = entries_.size(),
                    .null_count = static_cast<std::int64_t>(row_count - value_count_)};
  if (range_.min <= range_.max) pages.range = range_;
  append_text(pages.data, encode_levels(row_count));
  if (!entries_.empty()) {
    pages.dictionary = plain_;
    // Indexes that do not cross byte boundaries compress far better.
    const int width =
        static_cast<int>(std::bit_ceil(static_cast<unsigned>(std::bit_width(entries_.size() - 1))));
    pages.data += static_cast<char>(width);
    if (entries_.size() == 1) {
      encode_run(pages.data, 0, value_count_, width);
    } else {
      encode_hybrid(pages.data, numbers_, width);
    }
    pages.encoding = code::kDictionary;
  } else if (type_ == Type::number) {
    encode_deltas(pages.data, numbers_);
    pages.encoding = code::kDeltas;
  } else {
    pages.data += plain_;
  }
  value_count_ = 0;
  present_.clear();
  numbers_.clear();
  range_ = {INT64_MAX, INT64_MIN};
  plain_.clear();
  entries_.clear();
  std::ranges::fill(slots_, 0);
  return pages;
}

}  // namespace jobfit::parquet
