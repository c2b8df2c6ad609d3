#include "base/cells.hpp"

#include <bit>
#include <cstdint>
#include <cstring>
#include <span>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace jobfit {
namespace {

constexpr size_t kBlockSize = 64;

// Bit N is set if byte N of `block` is `separator`.
std::uint64_t compute_match_mask(const char* block, char separator) {
  std::uint64_t mask = 0;
#ifdef __SSE2__
#pragma GCC unroll 4
  for (size_t offset = 0; offset < kBlockSize; offset += 16) {
    const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(block + offset));
    const int equal = _mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_set1_epi8(separator)));
    mask |= static_cast<std::uint64_t>(equal) << offset;
  }
#else
  for (size_t offset = 0; offset < kBlockSize; ++offset)
    mask |= std::uint64_t{block[offset] == separator} << offset;
#endif
  return mask;
}

// Like compute_match_mask, for the last bytes of `line`, which are fewer than kBlockSize.
std::uint64_t compute_tail_match_mask(std::string_view line, size_t offset, char separator) {
  const size_t remaining = line.size() - offset;
  if (offset > 0)
    return compute_match_mask(line.end() - kBlockSize, separator) >> (kBlockSize - remaining);
  std::array<char, kBlockSize> padded{};
  line.copy(padded.data(), remaining);
  return compute_match_mask(padded.data(), separator);
}

}  // namespace

// Overwrites the cells of the previous row, which is faster than appending each.
void split_cells(std::string_view line, char separator, Cells& cells) {
  const std::span<std::string_view> slots = cells;
  size_t count = 0;
  const char* start = line.begin();
  const auto add_cell = [&](const char* end) {
    if (count < slots.size()) {
      slots[count] = {start, end};
    } else {
      cells.emplace_back(start, end);
    }
    ++count;
  };
  for (size_t offset = 0; offset < line.size(); offset += kBlockSize) {
    const char* block = line.begin() + offset;
    std::uint64_t mask = offset + kBlockSize <= line.size()
                             ? compute_match_mask(block, separator)
                             : compute_tail_match_mask(line, offset, separator);
    for (; mask != 0; mask &= mask - 1) {
      const char* end = block + std::countr_zero(mask);
      add_cell(end);
      start = end + 1;
    }
  }
  add_cell(line.end());
  cells.resize(count);
}

void split_quoted_cells(std::string_view line, char separator, Cells& cells, std::string& storage) {
  cells.clear();
  storage.clear();
  storage.reserve(line.size());
  size_t start = 0;
  bool in_quotes = false;
  for (size_t offset = 0; offset < line.size(); ++offset) {
    const char c = line[offset];
    if (c == '"' && in_quotes && line.substr(offset + 1).starts_with('"')) {
      storage += line[offset++];
    } else if (c == '"' && (in_quotes || storage.size() == start)) {
      in_quotes = !in_quotes;
    } else {
      storage += c;
      if (c != separator || in_quotes) continue;
      cells.emplace_back(storage.data() + start, storage.size() - 1 - start);
      start = storage.size();
    }
  }
  cells.push_back(std::string_view(storage).substr(start));
}

void merge_cells(Cells& cells, size_t first_index, size_t count) {
  cells[first_index] = {cells[first_index].begin(), cells[first_index + count].end()};
  const auto rest = cells.begin() + static_cast<std::ptrdiff_t>(first_index) + 1;
  cells.erase(rest, rest + static_cast<std::ptrdiff_t>(count));
}

}  // namespace jobfit
