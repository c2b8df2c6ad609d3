#include "store/history/training_set_file.hpp"

#include <zstd.h>

#include "store/checksum.hpp"
#include "store/parquet/wire.hpp"

namespace jobfit {
namespace {

using Entry = predict::TrainingSet::Entry;

// Layout: the magic, a checksum of the rest, and zstd frames. A frame has the login and the entries
// of one or more users.
constexpr std::string_view kMagic = "jobfit training set 4\n";
constexpr size_t kMinFrameSize = 1 << 17;
static_assert(sizeof(Entry) == 76, "a layout change requires a new version in kMagic");

void append_with_size(std::string& bytes, std::string_view value) {
  parquet::append_varint(bytes, value.size());
  bytes += value;
}

std::string_view consume_with_size(std::string_view& bytes) {
  return parquet::consume_bytes(bytes, parquet::consume_varint(bytes));
}

void add_users(std::string_view content, predict::TrainingSet::EntriesByUser& entries_by_user) {
  while (!content.empty()) {
    const std::string_view user = consume_with_size(content);
    const std::string_view bytes = consume_with_size(content);
    std::vector<Entry> entries(bytes.size() / sizeof(Entry));
    bytes.copy(reinterpret_cast<char*>(entries.data()), entries.size() * sizeof(Entry));
    entries_by_user.emplace_hint(entries_by_user.end(), user, std::move(entries));
  }
}

}  // namespace

Result<> write_training_set(const Path& file, const predict::TrainingSet& training_set) {
  const std::shared_ptr<ZSTD_CCtx> context(ZSTD_createCCtx(), ZSTD_freeCCtx);
  std::string body;
  std::string content;
  std::string frame;
  size_t remaining_count = training_set.entries().size();
  for (const auto& [user, entries] : training_set.entries()) {
    append_with_size(content, user);
    append_with_size(
        content, {reinterpret_cast<const char*>(entries.data()), entries.size() * sizeof(Entry)});
    if (--remaining_count > 0 && content.size() < kMinFrameSize) continue;
    frame.resize(ZSTD_compressBound(content.size()));
    const size_t frame_size = ZSTD_compressCCtx(context.get(), frame.data(), frame.size(),
                                                content.data(), content.size(), 1);
    if (ZSTD_isError(frame_size) != 0)
      return make_error("cannot compress {}: {}", file.native(), ZSTD_getErrorName(frame_size));
    append_with_size(body, {frame.data(), frame_size});
    content.clear();
  }
  std::string header(kMagic);
  parquet::append_fixed(header, compute_checksum(body));
  return replace_file(file, body.insert(0, header), 0600, Sync::to_disk);
}

std::optional<predict::TrainingSet> read_training_set(const Path& file) try {
  const std::string bytes = read_file(file, kGiB * 4).value_or("");
  std::string_view rest = bytes;
  if (parquet::consume_bytes(rest, kMagic.size()) != kMagic) return std::nullopt;
  const auto checksum = parquet::consume_fixed<std::uint64_t>(rest);
  if (checksum != compute_checksum(rest)) return std::nullopt;

  const std::shared_ptr<ZSTD_DCtx> context(ZSTD_createDCtx(), ZSTD_freeDCtx);
  predict::TrainingSet::EntriesByUser entries_by_user;
  std::string content;
  while (!rest.empty()) {
    const std::string_view frame = consume_with_size(rest);
    const auto size = ZSTD_getFrameContentSize(frame.data(), frame.size());
    if (size >= ZSTD_CONTENTSIZE_ERROR) return std::nullopt;
    content.resize(size);
    if (ZSTD_decompressDCtx(context.get(), content.data(), size, frame.data(), frame.size()) !=
        size)
      return std::nullopt;
    add_users(content, entries_by_user);
  }
  return predict::TrainingSet(std::move(entries_by_user));
} catch (const parquet::DecodeError&) {
  return std::nullopt;
}

}  // namespace jobfit
