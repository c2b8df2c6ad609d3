#include "formats/decompression.hpp"

#include <archive.h>

#include <array>

namespace jobfit {
namespace {

class Decompressor {
 public:
  Decompressor(std::string prefix, ByteSource rest)
      : block_(std::move(prefix)), rest_(std::move(rest)) {}

  Result<size_t> read(std::span<char> buffer) {
    const la_ssize_t count = archive_ || open_archive()
                                 ? archive_read_data(archive_.get(), buffer.data(), buffer.size())
                                 : -1;
    if (count >= 0) return count;
    const char* cause = archive_error_string(archive_.get());
    return make_error("the compressed data is corrupt or truncated ({})",
                      cause ? cause : "no detail");
  }

 private:
  bool open_archive() {
    archive_.reset(archive_read_new());
    archive_read_support_filter_gzip(archive_.get());
    archive_read_support_filter_zstd(archive_.get());
    archive_read_support_filter_xz(archive_.get());
    archive_read_support_filter_bzip2(archive_.get());
    archive_read_support_format_raw(archive_.get());
    archive_read_support_format_empty(archive_.get());
    archive_entry* entry = nullptr;
    return archive_read_open(archive_.get(), this, nullptr, read_next_block, nullptr) ==
               ARCHIVE_OK &&
           archive_read_next_header(archive_.get(), &entry) >= ARCHIVE_OK;
  }

  static la_ssize_t read_next_block(archive* reader, void* self, const void** data) {
    auto& decompressor = *static_cast<Decompressor*>(self);
    Result<size_t> count = decompressor.block_.size();
    if (std::exchange(decompressor.started_, true)) {
      decompressor.block_.resize(size_t{1} << 16);
      count = decompressor.rest_(decompressor.block_);
    }
    *data = decompressor.block_.data();
    if (count) return static_cast<la_ssize_t>(*count);
    archive_set_error(reader, EIO, "%s", count.error().message.c_str());
    return ARCHIVE_FATAL;
  }

  std::string block_;
  ByteSource rest_;
  bool started_ = false;
  std::unique_ptr<archive, int (*)(archive*)> archive_{nullptr, archive_read_free};
};

}  // namespace

bool is_compressed(std::string_view prefix) {
  constexpr auto kMagic = std::to_array<std::string_view>(
      {"\x1F\x8B", "\x28\xB5\x2F\xFD", "\x50\x2A\x4D\x18", "\xFD\x37zXZ"});
  return std::ranges::any_of(kMagic, [&](auto magic) { return prefix.starts_with(magic); }) ||
         (prefix.starts_with("BZh") && prefix.size() >= 8 && prefix.substr(4, 4) == "1AY&");
}

ByteSource make_decompressing_source(std::string prefix, ByteSource rest) {
  return [decompressor = std::make_shared<Decompressor>(std::move(prefix), std::move(rest))](
             std::span<char> buffer) { return decompressor->read(buffer); };
}

}  // namespace jobfit
