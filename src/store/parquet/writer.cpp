#include "store/parquet/writer.hpp"

#include <zstd.h>

#include <ranges>

#include "store/parquet/reader.hpp"
#include "store/parquet/thrift.hpp"
#include "store/parquet/wire.hpp"

namespace jobfit::parquet {
namespace {

// A batch takes milliseconds, which makes the start of a thread negligible.
constexpr size_t kBatchRowCount = 6000;

std::string compress_page(ZSTD_CCtx* context, std::string_view raw) {
  std::string compressed;
  compressed.resize_and_overwrite(
      ZSTD_compressBound(raw.size()), [&](char* output, size_t capacity) {
        const size_t size = ZSTD_compress2(context, output, capacity, raw.data(), raw.size());
        return ZSTD_isError(size) != 0 ? 0 : size;
      });
  if (compressed.empty()) throw std::bad_alloc();  // With this capacity, only allocation can fail.
  return compressed;
}

}  // namespace

class Writer::FileEncoder {
 public:
  FileEncoder(int fd, std::string name, const Schema& schema)
      : fd_(fd),
        name_(std::move(name)),
        footer_{schema},
        columns_(schema.begin(), schema.end()),
        compressor_(ZSTD_createCCtx(), ZSTD_freeCCtx) {
    ZSTD_CCtx_setParameter(compressor_.get(), ZSTD_c_compressionLevel, 1);
    ZSTD_CCtx_setParameter(compressor_.get(), ZSTD_c_checksumFlag, 1);
  }

  // The first write error.
  const Result<>& status() const { return status_; }

  void process_batch(RowBatch& batch) {
    for (auto [column, values] : std::views::zip(columns_, batch.columns)) column.add_batch(values);
    const size_t row_count = std::exchange(batch.group_row_count, 0);
    if (row_count == 0) return;
    RowGroup& group = footer_.groups.emplace_back(row_count);
    for (ColumnBuilder& column : columns_)
      group.chunks.push_back(add_chunk(column.encode_pages(row_count), row_count));
    flush_buffer();
  }

  Result<> copy_group(const Reader& source, size_t group) {
    for (Chunk& chunk : footer_.groups.emplace_back(source.groups()[group]).chunks) {
      const auto bytes = source.read_bytes(std::exchange(chunk.offset, position()), chunk.size);
      if (!bytes) return propagate_error(bytes);
      buffer_ += *bytes;
    }
    flush_buffer();
    return status_;
  }

  Result<> write_footer() {
    const std::string footer = encode_footer(footer_);
    buffer_ += encode_checksum_record(footer);
    buffer_ += footer;
    append_fixed(buffer_, static_cast<std::uint32_t>(footer.size()));
    buffer_ += code::kMagic;
    flush_buffer();
    return status_;
  }

 private:
  Chunk add_chunk(const ColumnPages& pages, size_t row_count) {
    Chunk chunk{.offset = position(), .null_count = pages.null_count, .range = pages.range};
    if (pages.entry_count > 0) {
      add_page(code::kDictionaryPage, pages.dictionary, pages.entry_count, code::kPlain, chunk);
      chunk.dictionary_size = chunk.size;
    }
    add_page(code::kDataPage, pages.data, row_count, pages.encoding, chunk);
    return chunk;
  }

  void add_page(int page_type, std::string_view body, size_t value_count, int encoding,
                Chunk& chunk) {
    using T = Thrift;
    const std::string compressed = compress_page(compressor_.get(), body);
    Thrift metadata = T::structure(page_type == code::kDataPage ? 5 : 7,
                                   {T::i32(1, static_cast<int>(value_count)), T::i32(2, encoding)});
    if (page_type == code::kDataPage) {
      metadata.items.append_range(
          std::array{T::i32(3, code::kRunLength), T::i32(4, code::kRunLength)});
    }
    const std::int64_t begin = position();
    encode_thrift(buffer_,
                  T::structure(0, {T::i32(1, page_type), T::i32(2, std::ssize(body)),
                                   T::i32(3, std::ssize(compressed)), std::move(metadata)}));
    chunk.uncompressed_size += position() - begin + std::ssize(body);
    buffer_ += compressed;
    chunk.size += position() - begin;
  }

  std::int64_t position() const { return written_size_ + std::ssize(buffer_); }

  void flush_buffer() {
    written_size_ = position();
    if (status_) status_ = write_all(fd_, buffer_, name_);
    buffer_.clear();
  }

  int fd_;
  std::string name_;
  Footer footer_;
  std::vector<ColumnBuilder> columns_;
  std::shared_ptr<ZSTD_CCtx> compressor_;
  std::string buffer_{code::kMagic};
  std::int64_t written_size_ = 0;
  Result<> status_;
};

Writer::Writer(int fd, std::string name, const Schema& schema)
    : worker_(std::make_shared<FileEncoder>(fd, std::move(name), schema)) {
  worker_.batch().columns.resize(schema.size());
}

Writer::~Writer() = default;

void Writer::submit_batch() {
  const size_t column_count = columns().size();
  worker_.submit_batch();
  worker_.batch().columns.resize(column_count);
}

void Writer::end_row() {
  is_empty_ = false;
  if (++pending_row_count_ % kBatchRowCount != 0) return;
  submitted_text_size_ = get_pending_text_size();
  submit_batch();
}

size_t Writer::get_pending_text_size() const {
  size_t size = submitted_text_size_;
  for (const ColumnBatch& column : worker_.batch().columns) size += column.get_text_size();
  return size;
}

Result<> Writer::end_group() {
  const size_t row_count = std::exchange(pending_row_count_, 0);
  if (row_count == 0) return {};
  submitted_text_size_ = 0;
  worker_.batch().group_row_count = row_count;
  if (row_count < kBatchRowCount) return worker_.flush_batch().status();
  Result<> status = worker_.wait_until_idle().status();
  submit_batch();
  return status;
}

Result<> Writer::copy_group(const Reader& source, size_t group) {
  is_empty_ = false;
  return end_group().and_then([&] { return worker_.wait_until_idle().copy_group(source, group); });
}

Result<> Writer::finish() {
  return end_group().and_then([&] { return worker_.wait_until_idle().write_footer(); });
}

}  // namespace jobfit::parquet
