#include "services/estimate/decompressed_size.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <unistd.h>
#include <zstd.h>

#include <cmath>

#include "formats/decompression.hpp"

namespace jobfit {
namespace {

using Basis = DecompressedSize::Basis;

constexpr Bytes kSampleSize = kMiB * 8;  // Decompressed bytes; takes under 0.1 s.

std::string read_bytes_at(int fd, std::int64_t offset, size_t count) {
  std::string bytes(count, '\0');
  bytes.resize(std::max<ssize_t>(pread(fd, bytes.data(), count, offset), 0));
  return bytes;
}

std::uint32_t decode_little_endian(std::string_view bytes) {
  std::uint32_t value = 0;
  for (size_t index = 0; index < bytes.size(); ++index) {
    value |= std::uint32_t{static_cast<unsigned char>(bytes[index])} << (8 * index);
  }
  return value;
}

Result<DecompressedSize> sample_decompressed_size(int fd, Bytes stored_size) {
  // Small reads keep `bytes_read` close to the input that the decompressor has consumed.
  Bytes bytes_read;
  const ByteSource file_source = make_fd_source(fd);
  const ByteSource counting_source = [&](std::span<char> buffer) {
    const Result<size_t> count = file_source(buffer.first(std::min<size_t>(buffer.size(), 4096)));
    bytes_read += kByte * count.value_or(0);
    return count;
  };
  std::string header(4096, '\0');
  header.resize(counting_source(header).value_or(0));
  const ByteSource source = make_decompressing_source(std::move(header), counting_source);
  std::vector<char> buffer(size_t{1} << 16);
  // Highly compressible data gets a larger sample, which would otherwise span only a few blocks.
  for (Bytes size;;) {
    const Result<size_t> count = source(buffer);
    if (!count) return propagate_error(count);
    if (*count == 0) return DecompressedSize{stored_size, size, Basis::counted};
    size += kByte * *count;
    if (size >= kSampleSize * 4 ||
        (size >= kSampleSize && bytes_read >= kMiB && bytes_read * 2 < stored_size)) {
      return DecompressedSize{stored_size, size * (stored_size / bytes_read), Basis::sampled};
    }
  }
}

// The trailer has the last member's size modulo 4 GiB. `sampled` gives the wraparound count.
Bytes read_gzip_size(int fd, Bytes stored_size, Bytes sampled) {
  const Bytes remainder(decode_little_endian(read_bytes_at(fd, stored_size.count() - 4, 4)));
  return remainder + kGiB * 4 * std::max(std::round((sampled - remainder) / (kGiB * 4)), 0.0);
}

// The index before the footer lists each block's two sizes, seven bits to a byte.
Bytes read_xz_size(int fd, Bytes stored_size) {
  const std::int64_t index_size =
      (decode_little_endian(read_bytes_at(fd, stored_size.count() - 8, 4)) + 1LL) * 4;
  if (index_size > (kMiB * 16).count()) return {};
  std::vector<double> numbers{0};
  int shift = 0;
  for (const char byte : read_bytes_at(fd, stored_size.count() - 12 - index_size, index_size - 4)) {
    numbers.back() += std::ldexp(byte & 0x7F, std::exchange(shift, shift + 7));
    if ((byte & 0x80) != 0) continue;
    numbers.push_back(0);
    shift = 0;
  }
  double total = 0;
  for (size_t index = 3; index < numbers.size(); index += 2) total += numbers[index];
  return Bytes::from_double(total);
}

Bytes read_recorded_size(int fd, std::string_view header, const DecompressedSize& sampled) {
  if (header.starts_with("\x1F\x8B")) return read_gzip_size(fd, sampled.stored_size, sampled.size);
  if (header.starts_with("\xFD\x37zXZ")) return read_xz_size(fd, sampled.stored_size);
  const auto frame_size = ZSTD_getFrameContentSize(header.data(), header.size());
  return frame_size < ZSTD_CONTENTSIZE_ERROR ? kByte * frame_size : Bytes();
}

Result<DecompressedSize> read_zip_size(int fd, Bytes stored_size) {
  const std::unique_ptr<archive, int (*)(archive*)> zip(archive_read_new(), archive_read_free);
  archive_read_support_format_zip_seekable(zip.get());
  int status = archive_read_open_fd(zip.get(), fd, size_t{1} << 16);
  DecompressedSize result{stored_size, Bytes(), Basis::recorded};
  for (archive_entry* entry = nullptr; status == ARCHIVE_OK || status == ARCHIVE_WARN;) {
    if (entry != nullptr) result.size += kByte * archive_entry_size(entry);
    status = archive_read_next_header(zip.get(), &entry);
  }
  if (status != ARCHIVE_EOF) return make_error("the zip archive is corrupt or truncated");
  return result;
}

std::string_view detect_container_format(int fd, std::string_view header, Bytes stored_size) {
  constexpr auto kSignatures = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"ARROW1", "Arrow"},
      {"CRAM\x02", "CRAM"},
      {"CRAM\x03", "CRAM"},
      {"MATLAB 5.0", "MATLAB"},
  });
  if (header.starts_with("PAR1") && read_bytes_at(fd, stored_size.count() - 4, 4) == "PAR1")
    return "Parquet";
  for (const auto& [signature, format] : kSignatures) {
    if (header.starts_with(signature)) return format;
  }
  // HDF5's superblock follows a user block of 0, 512, 1024, 2048... bytes.
  for (std::int64_t offset = 0; offset < std::min(stored_size, kKiB * 64).count();
       offset = std::max<std::int64_t>(offset * 2, 512)) {
    if (read_bytes_at(fd, offset, 8) == "\x89HDF\r\n\x1A\n") return "HDF5";
  }
  return {};
}

Result<DecompressedSize> compute_decompressed_size(int fd, Bytes stored_size) {
  const std::string header = read_bytes_at(fd, 0, 32);
  if (header.starts_with("PK\x03\x04")) return read_zip_size(fd, stored_size);
  if (!is_compressed(header)) {
    return DecompressedSize{stored_size, stored_size, Basis::plain,
                            detect_container_format(fd, header, stored_size)};
  }
  const auto sampled = sample_decompressed_size(fd, stored_size);
  if (!sampled || sampled->basis == Basis::counted) return sampled;

  // In a multi-member file, such as BGZF, the recorded size covers one member. It is then far below
  // `sampled`, or for gzip is a small remainder plus a spurious multiple of 4 GiB.
  const Bytes recorded = read_recorded_size(fd, header, *sampled);
  const bool is_bgzf = header.starts_with("\x1F\x8B") && header.substr(12, 2) == "BC";
  if (is_bgzf || recorded < sampled->size * 0.7) return sampled;
  return DecompressedSize{stored_size, recorded, Basis::recorded};
}

}  // namespace

Result<DecompressedSize> estimate_decompressed_size(const Path& file) {
  std::error_code error;
  const auto stored_size = static_cast<std::int64_t>(file_size(file, error));
  if (error) return make_error("cannot find the size of {}: {}", file.native(), error.message());
  const auto fd = open_file(file, O_RDONLY);
  if (!fd) return propagate_error(fd);
  auto size = compute_decompressed_size(fd->get(), Bytes(stored_size));
  if (!size) return make_error("{}: {}", file.native(), size.error().message);
  return size;
}

}  // namespace jobfit
