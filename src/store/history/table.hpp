#pragma once

// A table is DIRECTORY/NAME/block=N/data.parquet for each block of keys that has rows. A file is
// sorted by key, keeps the rows of one key in one row group, and is only ever replaced whole.

#include <functional>
#include <map>

#include "store/history/codec.hpp"
#include "store/history/external_sorter.hpp"

namespace jobfit {

// Selects rows by a few columns, so that the other rows need not be decoded.
struct ScanFilter {
  std::vector<KeyRange> keys;      // Sorted and disjoint. If empty, every key matches.
  std::optional<Timestamp> since;  // Of last_seen, inclusive.
  std::optional<Timestamp> until;  // Exclusive.
  std::string user;
  std::string name;
  const char* flag_column = nullptr;  // Selects the rows in which this flag is set.

  // The indexes of the matching rows in row group `group`.
  Result<std::vector<size_t>> select_rows(const parquet::Reader& file, size_t group) const;
};

struct TimeRange {
  Timestamp first;
  Timestamp last;
};

// Applies `incoming` to `rows`, which share one key. Returns whether any row changed. It may
// move from `incoming`, or swap it with `rows`.
template <class Row>
using RowUpdater = std::function<Result<bool>(std::vector<Row>& rows, std::vector<Row>& incoming)>;

template <class Row>
class StoredTable {
 public:
  // `adapter` may replace each file as it is opened.
  using FileAdapter = std::function<Result<parquet::Reader>(parquet::Reader)>;
  explicit StoredTable(const Path& parent, FileAdapter adapter = {})
      : directory_(parent / Row::kTable), adapter_(std::move(adapter)) {}

  const Path& directory() const { return directory_; }

  Path get_block_path(int block) const;
  Result<std::vector<int>> list_blocks() const;

  // Null if `block` has no file. The file stays open, so a later replacement does not affect it.
  Result<const parquet::Reader*> open_block(int block);
  Result<std::vector<const parquet::Reader*>> open_all_blocks();

  // The first and last `last_seen` of all rows, from the files' statistics.
  Result<std::optional<TimeRange>> get_time_range();

  // Fastest when called with keys in ascending order.
  Result<std::vector<Row>> find_rows(JobKey key);

  // Calls `on_row` for each row that matches `filter`, in order of block and key.
  Result<> scan(const ScanFilter& filter, std::function_ref<void(Row&)> on_row);

  // Pops the packed rows of `incoming` that share the `major` of its front. Their `minor` is the
  // job key, and `update` is called once for each. The caller must hold the write lock.
  Result<> merge(ExternalSorter& incoming, const RowUpdater<Row>& update);

  // Returns the number of rows removed. The caller must hold the write lock.
  Result<std::int64_t> remove(const ScanFilter& filter);

  // Like `remove`, but only for files in which every row matches, so it needs no free space.
  Result<std::int64_t> remove_whole_files(const ScanFilter& filter);

  // Creates the table's directory, and removes the temporary files of an interrupted writer.
  Result<> prepare() const;

 private:
  void invalidate_cache(int block);

  using GroupId = std::pair<int, size_t>;  // A block and a row group.

  Path directory_;
  FileAdapter adapter_;
  std::map<int, std::optional<parquet::Reader>> files_;
  std::map<GroupId, parquet::Column> key_columns_;
  std::optional<GroupId> decoded_group_;
  DecodedRows<Row> decoded_;
};

}  // namespace jobfit
