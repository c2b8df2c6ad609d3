#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/file.hpp"
#include "store/batch_worker.hpp"

namespace jobfit {

// A stable sort in bounded memory. Each half of `max_memory` is filled in turn, while another
// thread spills the other as a sorted run to an unlinked file, which a crash cannot leave behind.
class ExternalSorter {
 public:
  struct SortKey {
    std::int64_t major = 0;
    std::int64_t minor = 0;
    auto operator<=>(const SortKey&) const = default;
  };

  explicit ExternalSorter(Path spill_directory);
  ExternalSorter(Path spill_directory, Bytes max_memory);
  ExternalSorter(ExternalSorter&&) noexcept;
  ExternalSorter& operator=(ExternalSorter&&) noexcept;
  ~ExternalSorter();

  void add(SortKey key, std::string_view record);

  // Call once, after the last `add`. `front` and `pop` then iterate over the records.
  void sort();
  bool empty() const { return heap_.empty() || !status_; }
  SortKey front_key() const { return runs_[heap_.front()].key; }
  std::string_view front() const { return runs_[heap_.front()].record; }
  void pop();

  // A failure makes the sorter empty, so check this after the last `pop`.
  const Result<>& status() const { return status_; }

 private:
  struct BufferedRecord {
    SortKey key;
    std::uint32_t offset;
    std::uint32_t size;
  };

  struct Buffer {
    std::string records;
    std::vector<BufferedRecord> entries;

    // Passes the records to `write` in sorted order, and empties the buffer.
    void drain_sorted(std::function_ref<void(std::string_view)> write);
  };

  class SpillFile;

  struct Run {
    std::int64_t file_offset = 0;  // The unread range of the file.
    std::int64_t file_end = 0;
    std::string buffer;
    size_t buffer_offset = 0;
    SortKey key;
    std::string_view record;
  };

  bool fill_buffer(Run& run, size_t size);
  bool advance(Run& run);
  auto make_comparator() const;

  size_t max_buffer_size_;
  std::shared_ptr<SpillFile> file_;
  std::optional<BatchWorker<SpillFile, Buffer>> spill_worker_;  // Absent after `sort`.
  bool has_spilled_ = false;
  std::vector<Run> runs_;
  std::vector<size_t> heap_;
  Result<> status_;
};

Result<Fd> create_unlinked_file(const Path& directory);

// $TMPDIR, or /tmp.
Path get_temporary_directory();

}  // namespace jobfit
