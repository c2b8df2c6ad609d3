#include "store/parquet/encoding.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "store/parquet/wire.hpp"

namespace jobfit::parquet {
namespace {

using Word = std::uint64_t;  // The format requires deltas to wrap around.

constexpr size_t kPackedGroupSize = 8;  // Values per bit-packed group.
constexpr size_t kBlockSize = 128;
constexpr size_t kMiniblockCount = 4;
constexpr size_t kMiniblockSize = kBlockSize / kMiniblockCount;

// Appends `values` with `width` bits each, padded with zeros to `padded_count` values.
void pack_bits(std::string& out, std::span<const std::int64_t> values, size_t padded_count,
               int width) {
  const size_t begin = out.size();
  const size_t end = begin + padded_count * width / 8;
  out.resize(end + sizeof(Word));
  char* cursor = &out[begin];
  Word buffer = 0;
  int bit_count = 0;
  for (const Word value : values) {
    buffer |= value << bit_count;
    bit_count += width;
    if (bit_count < 64) continue;
    std::memcpy(cursor, &buffer, sizeof buffer);
    cursor += sizeof buffer;
    bit_count -= 64;
    buffer = bit_count == 0 ? 0 : value >> (width - bit_count);
  }
  std::memcpy(cursor, &buffer, sizeof buffer);
  out.resize(end);
}

Word load_word(std::string_view bytes, size_t offset) {
  Word word = 0;
  if (offset + sizeof word <= bytes.size()) {
    std::memcpy(&word, bytes.data() + offset, sizeof word);
  } else if (offset < bytes.size()) {
    std::memcpy(&word, bytes.data() + offset, bytes.size() - offset);
  }
  return word;
}

void unpack_bits(std::string_view& in, std::span<std::int64_t> values, size_t padded_count,
                 int width) {
  if (width > 64) throw DecodeError("a bit width exceeds 64");
  const std::string_view bytes = in;  // Reading past the values is harmless, and faster.
  consume_bytes(in, padded_count * width / 8);
  const Word mask = width == 64 ? ~Word{0} : (Word{1} << width) - 1;
  size_t bit_offset = 0;
  for (std::int64_t& value : values) {
    Word word = load_word(bytes, bit_offset / 8) >> (bit_offset % 8);
    if (bit_offset % 8 + width > 64)
      word |= load_word(bytes, bit_offset / 8 + 8) << (64 - bit_offset % 8);
    value = static_cast<std::int64_t>(word & mask);
    bit_offset += width;
  }
}

template <class T>
std::span<T> part(std::span<T> values, size_t offset, size_t max_count) {
  const auto rest = values.subspan(std::min(offset, values.size()));
  return rest.first(std::min(max_count, rest.size()));
}

void encode_delta_block(std::string& out, std::span<std::int64_t> deltas) {
  const std::int64_t min_delta = std::ranges::min(deltas);
  for (std::int64_t& delta : deltas)
    delta = static_cast<std::int64_t>(Word(delta) - Word(min_delta));
  append_zigzag(out, min_delta);
  const size_t widths_offset = out.size();
  out.append(kMiniblockCount, '\0');
  for (size_t i = 0; i * kMiniblockSize < deltas.size(); ++i) {
    const auto values = part(deltas, i * kMiniblockSize, kMiniblockSize);
    const int width = std::bit_width<Word>(std::ranges::fold_left(values, 0L, std::bit_or()));
    out[widths_offset + i] = static_cast<char>(width);
    pack_bits(out, values, kMiniblockSize, width);
  }
}

}  // namespace

void encode_run(std::string& out, std::int64_t value, size_t count, int width) {
  if (count == 0) return;
  append_varint(out, count << 1);
  pack_bits(out, {&value, 1}, 1, (width + 7) / 8 * 8);
}

// Writes a single RLE or bit-packed run: zstd compresses shorter repeats as well as RLE would.
void encode_hybrid(std::string& out, std::span<const std::int64_t> values, int width) {
  if (values.empty()) return;
  if (std::ranges::adjacent_find(values, std::not_equal_to()) == values.end()) {
    encode_run(out, values.front(), values.size(), width);
    return;
  }
  const size_t group_count = (values.size() + kPackedGroupSize - 1) / kPackedGroupSize;
  append_varint(out, group_count << 1 | 1);
  pack_bits(out, values, group_count * kPackedGroupSize, width);
}

void decode_hybrid(std::string_view& in, std::span<std::int64_t> values, int width) {
  while (!values.empty()) {
    const Word header = consume_varint(in);
    const bool is_packed = (header & 1) != 0;
    const size_t count = (header >> 1) * (is_packed ? kPackedGroupSize : 1);
    if (count == 0 || count >= values.size() + kPackedGroupSize)
      throw DecodeError("invalid run length");
    const auto run = part(values, 0, count);
    if (is_packed) {
      unpack_bits(in, run, count, width);
    } else {
      unpack_bits(in, run.first(1), 1, (width + 7) / 8 * 8);
      std::ranges::fill(run, run.front());
    }
    values = values.subspan(run.size());
  }
}

void encode_deltas(std::string& out, std::span<const std::int64_t> values) {
  for (const size_t number : {kBlockSize, kMiniblockCount, values.size()})
    append_varint(out, number);
  append_zigzag(out, values.empty() ? 0 : values.front());
  std::array<std::int64_t, kBlockSize> deltas;
  for (size_t offset = 1; offset < values.size(); offset += kBlockSize) {
    const size_t count = std::min(kBlockSize, values.size() - offset);
    for (size_t i = 0; i < count; ++i) {
      deltas[i] =
          static_cast<std::int64_t>(Word(values[offset + i]) - Word(values[offset + i - 1]));
    }
    encode_delta_block(out, std::span(deltas).first(count));
  }
}

void decode_deltas(std::string_view& in, std::span<std::int64_t> values) {
  for (const size_t number : {kBlockSize, kMiniblockCount, values.size()}) {
    if (consume_varint(in) != number) throw DecodeError("unsupported delta header");
  }
  Word previous = consume_zigzag(in);
  if (!values.empty()) values.front() = static_cast<std::int64_t>(previous);
  for (size_t offset = 1; offset < values.size();) {
    const Word min_delta = consume_zigzag(in);
    for (const unsigned char width : consume_bytes(in, kMiniblockCount)) {
      const auto miniblock = part(values, offset, kMiniblockSize);
      if (!miniblock.empty()) unpack_bits(in, miniblock, kMiniblockSize, width);
      for (std::int64_t& value : miniblock)
        value = static_cast<std::int64_t>(previous += min_delta + value);
      offset += kMiniblockSize;
    }
  }
}

}  // namespace jobfit::parquet
