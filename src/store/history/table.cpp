#include "store/history/table.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <numeric>
#include <ranges>
#include <set>

#include "base/text.hpp"
#include "store/history/advice_row.hpp"
#include "store/history/atomic_file_writer.hpp"
#include "store/history/column_conversion.hpp"
#include "store/parquet/writer.hpp"

namespace jobfit {
namespace {

using parquet::Range;
using parquet::Reader;
using parquet::Writer;

constexpr std::string_view kBlockPrefix = "block=";

// A row group is decoded whole to find or change one job, so these bound both time and memory.
constexpr size_t kMaxGroupRows = 65536;
constexpr size_t kMaxGroupTextSize = size_t{8} << 20;

Range get_key_range(const Reader& file, size_t group) {
  return file.get_range(group, "job_key").value_or(Range());
}

Result<> filter_by_range(std::vector<size_t>& rows, const Reader& file, size_t group,
                         const char* name, Range bounds) {
  const auto range = file.get_range(group, name);
  if (!range || range->max < bounds.min || range->min > bounds.max) rows.clear();
  if (rows.empty()) return {};
  return file.read_column(group, name, parquet::Type::number).transform([&](const auto& column) {
    std::erase_if(rows, [&](size_t row) {
      return !(column.get_number(row) >= bounds.min && column.get_number(row) <= bounds.max);
    });
  });
}

Result<> filter_by_keys(std::vector<size_t>& rows, const Reader& file, size_t group,
                        std::span<const KeyRange> ranges) {
  const auto overlaps = [&](Range keys) {
    const auto range = std::ranges::lower_bound(ranges, keys.min, {}, &KeyRange::last);
    return range != ranges.end() && range->first <= keys.max;
  };
  if (!overlaps(get_key_range(file, group))) rows.clear();
  if (rows.empty()) return {};
  return file.read_column(group, "job_key", parquet::Type::number).transform([&](const auto& keys) {
    std::erase_if(rows, [&](size_t row) {
      const JobKey key = keys.get_number(row).value_or(0);
      return !overlaps({key, key});
    });
  });
}

Result<> filter_by_text(std::vector<size_t>& rows, const Reader& file, size_t group,
                        const char* name, std::string_view expected) {
  if (rows.empty() || expected.empty()) return {};
  return file.read_column(group, name, parquet::Type::text).transform([&](const auto& column) {
    std::erase_if(rows, [&](size_t row) { return column.get_text(row) != expected; });
  });
}

// Merges one file's rows with the incoming ones, key by key.
template <class Row>
class BlockMerger {
 public:
  BlockMerger(Writer& writer, ExternalSorter& incoming, const RowUpdater<Row>& update)
      : writer_(writer), incoming_(incoming), update_(update), major_(incoming.front_key().major) {}

  bool has_changes() const { return has_changes_; }

  Result<> run(const Reader* old_file) {
    const size_t group_count = old_file != nullptr ? old_file->groups().size() : 0;
    for (size_t group = 0; group < group_count; ++group) {
      // New keys join the last group that starts before them, to avoid many small groups.
      const bool is_last = group + 1 == group_count;
      const JobKey limit = is_last ? INT64_MAX : get_key_range(*old_file, group + 1).min;
      const bool is_unchanged =
          peek_key() >= limit && old_file->has_columns(Codec<Row>::get_schema());
      // Split a nearly full inner group evenly, or each late job would split off a tiny group.
      const bool should_split =
          !is_last && std::cmp_greater(old_file->groups()[group].row_count, kMaxGroupRows * 3 / 4);
      max_rows_ = should_split ? kMaxGroupRows * 5 / 8 : kMaxGroupRows;
      Result<> result =
          is_unchanged ? writer_.copy_group(*old_file, group)
                       : DecodedRows<Row>::load(*old_file, group).and_then([&](const auto& rows) {
                           return merge_group(rows, limit);
                         });
      if (!result) return result;
    }
    return merge_group({}, INT64_MAX).and_then([&] { return incoming_.status(); });
  }

 private:
  JobKey peek_key() const {
    const bool has_more = !incoming_.empty() && incoming_.front_key().major == major_;
    return has_more ? incoming_.front_key().minor : INT64_MAX;
  }

  Result<> merge_group(const DecodedRows<Row>& stored, JobKey limit) {
    size_t index = 0;
    while (true) {
      const JobKey key =
          std::min(index < stored.size() ? stored.get_key(index) : limit, peek_key());
      if (key >= limit) return writer_.end_group();
      size_t count = 0;
      for (; index < stored.size() && stored.get_key(index) == key; ++index) {
        stored.read(index, get_slot(rows_, count++));
      }
      if (auto merged = merge_key(key, count); !merged) return merged;
      for (const Row& row : rows_) Codec<Row>::append(writer_, row);
      if (writer_.pending_row_count() >= max_rows_ || exceeds_text_limit()) {
        if (auto ended = writer_.end_group(); !ended) return ended;
      }
    }
  }

  Result<> merge_key(JobKey key, size_t stored_count) {
    if (stored_count == 0 && incoming_rows_.empty()) incoming_rows_.swap(rows_);  // Reuses them.
    rows_.resize(stored_count);
    size_t count = 0;
    for (; peek_key() == key; incoming_.pop()) {
      Codec<Row>::unpack(incoming_.front(), get_slot(incoming_rows_, count++));
    }
    if (count == 0) return {};
    incoming_rows_.resize(count);
    return update_(rows_, incoming_rows_).transform([&](bool changed) { has_changes_ |= changed; });
  }

  // Reuses existing rows and their string buffers.
  static Row& get_slot(std::vector<Row>& rows, size_t index) {
    return index < rows.size() ? rows[index] : rows.emplace_back();
  }

  bool exceeds_text_limit() {
    return ++key_count_ % 64 == 0 && writer_.get_pending_text_size() > kMaxGroupTextSize;
  }

  Writer& writer_;
  ExternalSorter& incoming_;
  const RowUpdater<Row>& update_;
  std::int64_t major_;
  size_t max_rows_ = kMaxGroupRows;
  size_t key_count_ = 0;
  bool has_changes_ = false;
  std::vector<Row> rows_;
  std::vector<Row> incoming_rows_;
};

template <class Row>
Result<> copy_group_except(Writer& writer, const Reader& file, size_t group,
                           std::span<const size_t> excluded) {
  if (std::cmp_equal(excluded.size(), file.groups()[group].row_count)) return {};
  if (excluded.empty() && file.has_columns(Codec<Row>::get_schema())) {
    return writer.copy_group(file, group);
  }
  const auto rows = DecodedRows<Row>::load(file, group);
  if (!rows) return propagate_error(rows);
  Row row;
  for (size_t index = 0; index < rows->size(); ++index) {
    if (std::ranges::binary_search(excluded, index)) continue;
    rows->read(index, row);
    Codec<Row>::append(writer, row);
  }
  return writer.end_group();
}

// The matching rows by row group. Groups without a match are omitted.
Result<std::map<size_t, std::vector<size_t>>> select_rows_by_group(const ScanFilter& filter,
                                                                   const Reader* file) {
  std::map<size_t, std::vector<size_t>> selected;
  for (size_t group = 0; file != nullptr && group < file->groups().size(); ++group) {
    auto rows = filter.select_rows(*file, group);
    if (!rows) return propagate_error(rows);
    if (!rows->empty()) selected[group] = std::move(*rows);
  }
  return selected;
}

// Returns 0 if any row of `file` does not match `filter`.
Result<std::int64_t> count_rows_if_all_match(const ScanFilter& filter, const Reader& file) {
  std::int64_t row_count = 0;
  for (size_t group = 0; group < file.groups().size(); ++group) {
    const auto rows = filter.select_rows(file, group);
    if (!rows) return propagate_error(rows);
    if (std::ssize(*rows) != file.groups()[group].row_count) return 0;
    row_count += std::ssize(*rows);
  }
  return row_count;
}

}  // namespace

Result<std::vector<size_t>> ScanFilter::select_rows(const Reader& file, size_t group) const {
  std::vector<size_t> rows(file.groups()[group].row_count);
  std::ranges::iota(rows, 0);
  Result<> result;
  if (!keys.empty()) result = filter_by_keys(rows, file, group, keys);
  if (result && flag_column != nullptr)
    result = filter_by_range(rows, file, group, flag_column, {1, 1});
  if (result && (since || until)) {
    const Range period{stored::to_number(since).value_or(INT64_MIN),
                       stored::to_number(until).value_or(INT64_MAX) - 1};
    result = filter_by_range(rows, file, group, "last_seen", period);
  }
  return result.and_then([&] { return filter_by_text(rows, file, group, "user_name", user); })
      .and_then([&] { return filter_by_text(rows, file, group, "name", name); })
      .transform([&] { return std::move(rows); });
}

template <class Row>
Path StoredTable<Row>::get_block_path(int block) const {
  return directory_ / fmt("{}{}", kBlockPrefix, block) / "data.parquet";
}

template <class Row>
Result<std::vector<int>> StoredTable<Row>::list_blocks() const {
  std::vector<int> blocks;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(directory_, error)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with(kBlockPrefix)) continue;
    if (const auto block = parse_number<int>(name.substr(kBlockPrefix.size())))
      blocks.push_back(*block);
  }
  if (error && error != std::errc::no_such_file_or_directory) {
    return make_error("cannot list {}: {}", directory_.native(), error.message());
  }
  std::ranges::sort(blocks);
  return blocks;
}

template <class Row>
Result<const Reader*> StoredTable<Row>::open_block(int block) {
  if (!files_.contains(block)) {
    const Path path = get_block_path(block);
    auto opened = open_file(path, O_RDONLY).and_then([&](Fd fd) {
      return Reader::open(std::move(fd), path);
    });
    if (opened && adapter_) opened = adapter_(std::move(*opened));
    if (!opened && opened.error().code != std::errc::no_such_file_or_directory) {
      return propagate_error(opened);
    }
    files_[block] = opened ? std::optional(std::move(*opened)) : std::nullopt;
  }
  return files_[block] ? &*files_[block] : nullptr;
}

template <class Row>
void StoredTable<Row>::invalidate_cache(int block) {
  files_.erase(block);
  key_columns_.clear();
  decoded_group_.reset();
}

template <class Row>
Result<std::vector<const Reader*>> StoredTable<Row>::open_all_blocks() {
  const auto blocks = list_blocks();
  if (!blocks) return propagate_error(blocks);
  std::vector<const Reader*> readers;
  for (const int block : *blocks) {
    const auto reader = open_block(block);
    if (!reader) return propagate_error(reader);
    if (*reader != nullptr) readers.push_back(*reader);
  }
  return readers;
}

template <class Row>
Result<std::optional<TimeRange>> StoredTable<Row>::get_time_range() {
  const auto readers = open_all_blocks();
  if (!readers) return propagate_error(readers);
  Range total{INT64_MAX, INT64_MIN};
  for (const Reader* reader : *readers) {
    for (size_t group = 0; group < reader->groups().size(); ++group) {
      const Range range = reader->get_range(group, "last_seen").value_or(total);
      total = {std::min(total.min, range.min), std::max(total.max, range.max)};
    }
  }
  if (total.min > total.max) return std::nullopt;
  using std::chrono::seconds;
  return TimeRange{Timestamp(seconds(total.min)), Timestamp(seconds(total.max))};
}

template <class Row>
Result<std::vector<Row>> StoredTable<Row>::find_rows(JobKey key) {
  const int block = get_block_index(key);
  const auto opened = open_block(block);
  if (!opened) return propagate_error(opened);
  std::vector<Row> matches;
  if (*opened == nullptr) return matches;
  const Reader& reader = **opened;
  const auto groups = std::views::iota(size_t{0}, reader.groups().size());
  const auto group = std::ranges::lower_bound(
      groups, key, {}, [&](size_t candidate) { return get_key_range(reader, candidate).max; });
  if (group == groups.end() || get_key_range(reader, *group).min > key) return matches;

  const GroupId group_id(block, *group);
  if (!key_columns_.contains(group_id)) {
    auto column = reader.read_column(*group, "job_key", parquet::Type::number);
    if (!column) return propagate_error(column);
    key_columns_[group_id] = std::move(*column);
  }
  const auto get_key = [&keys = key_columns_[group_id]](size_t index) {
    return keys.get_number(index).value_or(0);
  };
  const auto indexes =
      std::views::iota(size_t{0}, static_cast<size_t>(reader.groups()[*group].row_count));
  for (const size_t index : std::ranges::equal_range(indexes, key, {}, get_key)) {
    if (decoded_group_ != group_id) {
      auto rows = DecodedRows<Row>::load(reader, *group);
      if (!rows) return propagate_error(rows);
      decoded_ = std::move(*rows);
      decoded_group_ = group_id;
    }
    decoded_.read(index, matches.emplace_back());
  }
  return matches;
}

template <class Row>
Result<> StoredTable<Row>::scan(const ScanFilter& filter, std::function_ref<void(Row&)> on_row) {
  std::set<int> key_blocks;
  for (const KeyRange& range : filter.keys) key_blocks.insert(get_block_index(range.first));
  const auto blocks = key_blocks.empty() ? list_blocks() : std::vector(std::from_range, key_blocks);
  if (!blocks) return propagate_error(blocks);
  Row row;
  for (const int block : *blocks) {
    const auto reader = open_block(block);
    if (!reader) return propagate_error(reader);
    for (size_t group = 0; *reader != nullptr && group < (*reader)->groups().size(); ++group) {
      const auto selected = filter.select_rows(**reader, group);
      if (!selected) return propagate_error(selected);
      if (selected->empty()) continue;
      const auto rows = DecodedRows<Row>::load(**reader, group);
      if (!rows) return propagate_error(rows);
      for (const size_t index : *selected) {
        rows->read(index, row);
        on_row(row);
      }
    }
  }
  return {};
}

template <class Row>
Result<> StoredTable<Row>::merge(ExternalSorter& incoming, const RowUpdater<Row>& update) {
  const int block = get_block_index(incoming.front_key().minor);
  const auto old_file = open_block(block);
  if (!old_file) return propagate_error(old_file);
  auto output = AtomicFileWriter::open(get_block_path(block));
  if (!output) return propagate_error(output);
  Writer writer(output->fd(), get_block_path(block), Codec<Row>::get_schema());
  BlockMerger<Row> merger(writer, incoming, update);
  Result<> result = merger.run(*old_file);
  invalidate_cache(block);
  if (!result || !merger.has_changes()) return result;
  return writer.finish().and_then([&] { return output->commit(); });
}

template <class Row>
Result<std::int64_t> StoredTable<Row>::remove(const ScanFilter& filter) {
  const auto blocks = list_blocks();
  if (!blocks) return propagate_error(blocks);
  std::int64_t removed = 0;
  for (const int block : *blocks) {
    const auto old_file = open_block(block);
    auto excluded = old_file.and_then(
        [&](const Reader* reader) { return select_rows_by_group(filter, reader); });
    if (!excluded) return propagate_error(excluded);
    if (excluded->empty()) continue;
    auto output = AtomicFileWriter::open(get_block_path(block));
    if (!output) return propagate_error(output);
    Writer writer(output->fd(), get_block_path(block), Codec<Row>::get_schema());
    Result<> result;
    for (size_t group = 0; result && group < (*old_file)->groups().size(); ++group) {
      result = copy_group_except<Row>(writer, **old_file, group, (*excluded)[group]);
      removed += std::ssize((*excluded)[group]);
    }
    invalidate_cache(block);
    if (result) result = writer.finish();
    if (result) result = writer.empty() ? output->remove() : output->commit();
    if (!result) return propagate_error(result);
  }
  return removed;
}

template <class Row>
Result<std::int64_t> StoredTable<Row>::remove_whole_files(const ScanFilter& filter) {
  const auto blocks = list_blocks();
  if (!blocks) return propagate_error(blocks);
  std::int64_t removed = 0;
  for (const int block : *blocks) {
    const auto file = open_block(block);
    const auto row_count = file.and_then([&](const Reader* reader) {
      return reader != nullptr ? count_rows_if_all_match(filter, *reader) : 0;
    });
    if (!row_count) return row_count;
    if (*row_count == 0) continue;
    invalidate_cache(block);  // An open file keeps its space.
    const Path path = get_block_path(block);
    if (unlink(path.c_str()) != 0) return make_errno_error("cannot remove {}", path.native());
    if (auto synced = sync_directory(path.parent_path()); !synced) return propagate_error(synced);
    AtomicFileWriter::remove_temporary_file(path);
    removed += *row_count;
  }
  return removed;
}

template <class Row>
Result<> StoredTable<Row>::prepare() const {
  for (const int block : list_blocks().value_or(std::vector<int>()))
    AtomicFileWriter::remove_temporary_file(get_block_path(block));
  return make_readable_directory(directory_);
}

template class StoredTable<AdviceRow>;
template class StoredTable<JobRow>;
template class StoredTable<MeasurementRow>;

}  // namespace jobfit
