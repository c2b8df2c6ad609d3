#include "store/parquet/reader.hpp"

#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include <numeric>

#include "store/parquet/encoding.hpp"
#include "store/parquet/thrift.hpp"
#include "store/parquet/wire.hpp"

namespace jobfit::parquet {
namespace {

constexpr std::int64_t kMaxPageSize = 1 << 29;
constexpr std::int64_t kTrailerSize = 8;  // The footer's size, and the magic.

struct Page {
  std::shared_ptr<char[]> buffer;
  std::string_view body;
  size_t value_count = 0;
};

Page consume_page(std::string_view& in, int page_type) {
  thread_local const std::shared_ptr<ZSTD_DCtx> context(ZSTD_createDCtx(), ZSTD_freeDCtx);
  const Thrift header = decode_thrift(in);
  const std::string_view compressed = consume_bytes(in, header[3].number);
  const size_t size = header[2].number;
  if (header[1].number != page_type || size > kMaxPageSize)
    throw DecodeError("invalid page type or size");
  auto buffer = std::make_shared_for_overwrite<char[]>(size);
  if (ZSTD_decompressDCtx(context.get(), buffer.get(), size, compressed.data(),
                          compressed.size()) != size) {
    throw DecodeError("a page fails decompression or its checksum");
  }
  const size_t value_count = header[page_type == code::kDataPage ? 5 : 7][1].number;
  return {buffer, {buffer.get(), size}, value_count};
}

std::string_view consume_text(std::string_view& in) {
  return consume_bytes(in, consume_fixed<std::uint32_t>(in));
}

std::vector<std::string_view> consume_texts(std::string_view& in, size_t count) {
  std::vector<std::string_view> texts;
  texts.reserve(std::min(count, in.size()));
  while (texts.size() < count) texts.push_back(consume_text(in));
  if (!in.empty()) throw DecodeError("a page has the wrong value count");
  return texts;
}

void decode_indexes(std::string_view& in, std::span<std::int64_t> indexes, size_t entry_count) {
  const int width = consume_byte(in);
  decode_hybrid(in, indexes, width);
  if (std::ranges::any_of(indexes, [&](size_t index) { return index >= entry_count; })) {
    throw DecodeError("a dictionary index is out of range");
  }
}

void resolve_indexes(std::span<std::int64_t> indexes, std::string_view dictionary) {
  for (std::int64_t& index : indexes) {
    std::string_view entry = dictionary.substr(index * sizeof index);
    index = consume_fixed<std::int64_t>(entry);
  }
}

// A page omits nulls, so this moves each value to the index of its row.
void expand_nulls(std::vector<std::int64_t>& values, std::span<const std::int64_t> present) {
  size_t remaining = values.size();
  values.resize(present.size());
  for (size_t row = present.size(); remaining > 0;) {
    if (present[--row] != 0) values[row] = values[--remaining];
  }
}

}  // namespace

Result<Reader> Reader::open(Fd file, std::string name) {
  Reader reader(std::move(file), std::move(name));
  struct stat status{};
  if (fstat(reader.fd(), &status) != 0) return make_errno_error("cannot read {}", reader.name_);
  reader.size_ = status.st_size;
  const auto trailer = reader.read_bytes(reader.size_ - kTrailerSize, kTrailerSize);
  if (!trailer) return propagate_error(trailer);
  std::string_view rest = *trailer;
  const std::int64_t footer_size = consume_fixed<std::uint32_t>(rest);
  if (rest != code::kMagic)
    return reader.make_corruption_error("no Parquet magic number at the end");
  const std::int64_t footer_offset = reader.size_ - kTrailerSize - footer_size;
  const auto footer = reader.read_bytes(footer_offset, footer_size);
  if (!footer) return propagate_error(footer);
  if (const std::int64_t offset = footer_offset - std::int64_t{kChecksumRecordSize}; offset >= 0) {
    const auto record = reader.read_bytes(offset, kChecksumRecordSize);
    if (!record) return propagate_error(record);
    if (record->starts_with(kChecksumTag) && *record != encode_checksum_record(*footer))
      return reader.make_corruption_error("the footer fails its checksum");
  }
  try {
    reader.footer_ = decode_footer(*footer);
  } catch (const DecodeError& error) {
    return reader.make_corruption_error(error.what());
  }
  return reader;
}

bool Reader::has_columns(const Schema& schema) const {
  return std::ranges::equal(footer_.schema, schema, {}, &ColumnSpec::name, &ColumnSpec::name);
}

const Chunk* Reader::find_chunk(size_t group, std::string_view name, Type type) const {
  const auto found = std::ranges::find(footer_.schema, name, &ColumnSpec::name);
  if (found == footer_.schema.end() || found->type != type) return nullptr;
  return &footer_.groups[group].chunks[found - footer_.schema.begin()];
}

std::optional<Range> Reader::get_range(size_t group, std::string_view name) const {
  const Chunk* chunk = find_chunk(group, name, Type::number);
  return chunk != nullptr ? chunk->range : std::nullopt;
}

Result<Column> Reader::read_column(size_t group, std::string_view name, Type type) const {
  const Chunk* chunk = find_chunk(group, name, type);
  const std::int64_t row_count = footer_.groups[group].row_count;
  if (chunk == nullptr || chunk->null_count == row_count) return Column();
  const auto bytes = read_bytes(chunk->offset, chunk->size);
  if (!bytes) return propagate_error(bytes);
  try {
    return decode_column(*bytes, *chunk, type, row_count);
  } catch (const DecodeError& error) {
    return make_corruption_error(error.what());
  }
}

Column Reader::decode_column(std::string_view bytes, const Chunk& chunk, Type type,
                             size_t row_count) {
  Page dictionary = chunk.dictionary_size > 0 ? consume_page(bytes, code::kDictionaryPage) : Page();
  Page data = consume_page(bytes, code::kDataPage);
  if (data.value_count != row_count) throw DecodeError("a page has the wrong row count");
  Column column;
  std::string_view levels = consume_text(data.body);
  if (chunk.null_count != 0) {
    column.present_.resize(row_count);
    decode_hybrid(levels, column.present_, 1);
  }
  std::vector<std::int64_t>& values = column.values_;
  const bool is_constant = dictionary.buffer && dictionary.value_count == 1;
  values.resize(is_constant ? 1 : row_count - std::ranges::count(column.present_, 0));

  if (type == Type::number && dictionary.buffer) {
    if (dictionary.body.size() != dictionary.value_count * sizeof(std::int64_t))
      throw DecodeError("a page has the wrong value count");
    if (!is_constant)
      decode_indexes(data.body, values, dictionary.body.size() / sizeof(std::int64_t));
    resolve_indexes(values, dictionary.body);
  } else if (type == Type::number) {
    decode_deltas(data.body, values);
  } else if (dictionary.buffer) {
    if (!is_constant) decode_indexes(data.body, values, dictionary.value_count);
    column.texts_ = consume_texts(dictionary.body, dictionary.value_count);
    column.page_ = dictionary.buffer;
  } else {
    std::ranges::iota(values, 0);
    column.texts_ = consume_texts(data.body, values.size());
    column.page_ = data.buffer;
  }
  if (chunk.null_count != 0 && !is_constant) expand_nulls(values, column.present_);
  return column;
}

Result<std::string> Reader::read_bytes(std::int64_t offset, std::int64_t size) const {
  if (offset < 0 || size < 0 || size > size_ - offset)
    return make_corruption_error("unexpected end of file");
  std::string bytes(size, '\0');
  const ssize_t count = TEMP_FAILURE_RETRY(pread(fd(), bytes.data(), size, offset));
  if (count < 0) return make_errno_error("cannot read {}", name_);
  if (count < size) return make_corruption_error("unexpected end of file");
  return bytes;
}

std::unexpected<Error> Reader::make_corruption_error(std::string_view reason) const {
  return std::unexpected(
      Error{fmt("{} is damaged ({}): restore it from a backup, or run `jobfit store check`", name_,
                reason),
            std::make_error_code(std::errc::bad_message)});
}

}  // namespace jobfit::parquet
