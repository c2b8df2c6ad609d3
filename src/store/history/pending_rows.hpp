#pragma once

#include "store/history/codec.hpp"
#include "store/history/external_sorter.hpp"

namespace jobfit {

// Rows to be written to the tables of one or more directories, sorted for StoredTable::merge.
class PendingRows {
 public:
  explicit PendingRows(const Path& spill_directory)
      : jobs(spill_directory), measurements(spill_directory) {}

  // `directory_id` is any number that identifies the destination directory.
  template <class Row>
  void add(const Row& row, std::int64_t directory_id = 0) {
    Codec<Row>::pack(row, bytes_);
    ExternalSorter& sorter = std::same_as<Row, JobRow> ? jobs : measurements;
    sorter.add(make_sort_key(row.key, directory_id), bytes_);
  }

  // Adds the row that make_row would give. `key` is the result of normalize_record.
  void add_record(const JobRecord& record, JobKey key) {
    pack_record(record, key, bytes_);
    jobs.add(make_sort_key(key, 0), bytes_);
  }

  static std::int64_t get_next_directory_id(const ExternalSorter& sorter) {
    return sorter.front_key().major / kBlockCount;
  }

  ExternalSorter jobs;
  ExternalSorter measurements;

 private:
  static ExternalSorter::SortKey make_sort_key(JobKey key, std::int64_t directory_id) {
    return {directory_id * kBlockCount + get_block_index(key), key};
  }

  std::string bytes_;
};

}  // namespace jobfit
