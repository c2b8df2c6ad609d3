#include "store/history/external_sorter.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "base/host.hpp"
#include "store/parquet/wire.hpp"

namespace jobfit {
namespace {

using parquet::append_fixed;
using parquet::consume_fixed;

constexpr size_t kHeaderSize = sizeof(ExternalSorter::SortKey) + sizeof(std::uint32_t);
constexpr Bytes kDefaultMaxMemory = kMiB * 64;
constexpr size_t kMaxWriteSize = 1 << 20;
// The runs share the first amount, so that memory does not grow with their count.
constexpr size_t kTotalReadAheadSize = 1 << 20;
constexpr size_t kMinReadAheadSize = 1 << 14;

}  // namespace

Result<Fd> create_unlinked_file(const Path& directory) {
  std::string name = directory / ".jobfit-XXXXXX";  // NFS has no O_TMPFILE.
  Fd file(mkostemp(name.data(), O_CLOEXEC));
  if (!file) return make_errno_error("cannot create a temporary file in {}", directory.native());
  unlink(name.c_str());
  return file;
}

Path get_temporary_directory() { return get_environment_variable("TMPDIR").value_or("/tmp"); }

void ExternalSorter::Buffer::drain_sorted(std::function_ref<void(std::string_view)> write) {
  if (std::ranges::is_sorted(entries, {}, &BufferedRecord::key)) {
    write(records);
  } else {
    // Unlike stable_sort, this needs no second array.
    std::ranges::sort(entries, {}, [](const BufferedRecord& entry) {
      return std::pair(entry.key, entry.offset);
    });
    std::string sorted;
    for (const BufferedRecord& entry : entries) {
      sorted.append(records, entry.offset, entry.size);
      if (sorted.size() < kMaxWriteSize) continue;
      write(sorted);
      sorted.clear();
    }
    write(sorted);
  }
  records.clear();
  entries.clear();
}

class ExternalSorter::SpillFile {
 public:
  explicit SpillFile(Path directory) : directory_(std::move(directory)) {}

  // The first write error.
  const Result<>& status() const { return status_; }
  std::span<const Run> runs() const { return runs_; }

  void process_batch(Buffer& buffer) {
    if (!file_ && status_)
      status_ =
          create_unlinked_file(directory_).transform([&](Fd file) { file_ = std::move(file); });
    const std::int64_t begin = runs_.empty() ? 0 : runs_.back().file_end;
    runs_.push_back({.file_offset = begin, .file_end = begin + std::ssize(buffer.records)});
    buffer.drain_sorted([&](std::string_view bytes) {
      if (status_)
        status_ = write_all(file_.get(), bytes, "a temporary file in " + directory_.native());
    });
  }

  Result<> read_bytes(std::int64_t offset, std::span<char> bytes) const {
    if (TEMP_FAILURE_RETRY(pread(file_.get(), bytes.data(), bytes.size(), offset)) !=
        std::ssize(bytes)) {
      return make_errno_error("cannot read a temporary file in {}", directory_.native());
    }
    return {};
  }

 private:
  Path directory_;
  Fd file_;
  std::vector<Run> runs_;
  Result<> status_;
};

ExternalSorter::ExternalSorter(Path spill_directory)
    : ExternalSorter(std::move(spill_directory), kDefaultMaxMemory) {}

ExternalSorter::ExternalSorter(Path spill_directory, Bytes max_memory)
    : max_buffer_size_(max_memory.count() / 2),
      file_(std::make_shared<SpillFile>(std::move(spill_directory))),
      spill_worker_(file_) {}

ExternalSorter::ExternalSorter(ExternalSorter&&) noexcept = default;
ExternalSorter& ExternalSorter::operator=(ExternalSorter&&) noexcept = default;
ExternalSorter::~ExternalSorter() = default;

void ExternalSorter::add(SortKey key, std::string_view record) {
  if (!status_) return;
  auto& [records, entries] = spill_worker_->batch();
  const size_t size = kHeaderSize + record.size();
  if (!entries.empty() &&
      records.size() + size + entries.size() * sizeof(BufferedRecord) > max_buffer_size_) {
    status_ = spill_worker_->wait_until_idle().status();
    spill_worker_->submit_batch();
    has_spilled_ = true;
  }
  if (entries.empty()) {
    // Only touched pages count, and the allocator returns blocks of this size to the system.
    records.reserve(max_buffer_size_);
    entries.reserve(max_buffer_size_ / sizeof(BufferedRecord));
  }
  entries.emplace_back(key, records.size(), size);
  append_fixed(records, key);
  append_fixed(records, static_cast<std::uint32_t>(record.size()));
  records += record;
}

bool ExternalSorter::fill_buffer(Run& run, size_t size) {
  if (run.buffer.size() - run.buffer_offset >= size) return true;
  if (run.file_offset == run.file_end) return false;
  const size_t buffered_size = run.buffer.erase(0, std::exchange(run.buffer_offset, 0)).size();
  const size_t read_ahead_size = std::max(kTotalReadAheadSize / runs_.size(), kMinReadAheadSize);
  const auto read_size = std::min<std::int64_t>(
      run.file_end - run.file_offset,
      static_cast<std::int64_t>(std::max(size, read_ahead_size) - buffered_size));
  run.buffer.resize(buffered_size + read_size);
  status_ = file_->read_bytes(run.file_offset, std::span(run.buffer).subspan(buffered_size));
  run.file_offset += read_size;
  return status_.has_value();
}

bool ExternalSorter::advance(Run& run) {
  if (!fill_buffer(run, kHeaderSize)) return false;
  std::string_view header = std::string_view(run.buffer).substr(run.buffer_offset);
  run.key = consume_fixed<SortKey>(header);
  const size_t size = consume_fixed<std::uint32_t>(header);
  if (!fill_buffer(run, kHeaderSize + size)) return false;
  run.record = std::string_view(run.buffer).substr(run.buffer_offset + kHeaderSize, size);
  run.buffer_offset += kHeaderSize + size;
  return true;
}

auto ExternalSorter::make_comparator() const {
  return [this](size_t a, size_t b) {
    return std::pair(runs_[a].key, a) > std::pair(runs_[b].key, b);
  };
}

void ExternalSorter::sort() {
  if (Buffer& buffer = spill_worker_->batch(); has_spilled_) {
    status_ = spill_worker_->flush_batch().status();
    runs_.assign_range(file_->runs());
  } else {
    std::string& sorted = runs_.emplace_back().buffer;
    sorted.reserve(buffer.records.size());
    buffer.drain_sorted([&](std::string_view bytes) { sorted += bytes; });
  }
  spill_worker_.reset();
  for (size_t run = 0; run < runs_.size() && status_; ++run) {
    if (advance(runs_[run])) heap_.push_back(run);
  }
  std::ranges::make_heap(heap_, make_comparator());
}

void ExternalSorter::pop() {
  std::ranges::pop_heap(heap_, make_comparator());
  if (advance(runs_[heap_.back()])) {
    std::ranges::push_heap(heap_, make_comparator());
  } else {
    heap_.pop_back();
  }
}

}  // namespace jobfit
