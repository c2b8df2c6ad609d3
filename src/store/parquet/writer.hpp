#pragma once

#include <span>

#include "base/result.hpp"
#include "store/batch_worker.hpp"
#include "store/parquet/column_builder.hpp"

namespace jobfit::parquet {

class Reader;

// Writes a file sequentially. Large row groups are encoded and written on another thread, so a
// write error may be returned by a later call, at the latest by `finish`.
class Writer {
 public:
  // `fd` must outlive the writer. `name` identifies the file in error messages.
  Writer(int fd, std::string name, const Schema& schema);
  ~Writer();

  // To add a row, set its values at index pending_row_count() and call end_row().
  std::span<ColumnBatch> columns() { return worker_.batch().columns; }
  void end_row();
  size_t pending_row_count() const { return pending_row_count_; }
  size_t get_pending_text_size() const;
  bool empty() const { return is_empty_; }

  Result<> end_group();

  // Copies a row group without decoding it. `source` must have the same columns.
  Result<> copy_group(const Reader& source, size_t group);

  Result<> finish();

 private:
  class FileEncoder;

  struct RowBatch {
    std::vector<ColumnBatch> columns;
    size_t group_row_count = 0;  // If not 0, the batch ends a row group of this size.
  };

  void submit_batch();

  BatchWorker<FileEncoder, RowBatch> worker_;
  size_t pending_row_count_ = 0;
  size_t submitted_text_size_ = 0;  // Of the pending row group.
  bool is_empty_ = true;
};

}  // namespace jobfit::parquet
