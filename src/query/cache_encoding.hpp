#pragma once

// The files of history/totals are sequences of 64-bit words and length-prefixed texts, in the
// host's byte order. The first word is the checksum of the rest.

#include <cstring>
#include <string>

#include "store/checksum.hpp"

namespace jobfit::cache_encoding {

using Word = std::uint64_t;

inline void append_word(std::string& bytes, Word word) {
  bytes.append(reinterpret_cast<const char*>(&word), sizeof word);
}

inline void append_text(std::string& bytes, std::string_view text) {
  append_word(bytes, text.size());
  bytes += text;
}

inline std::string prepend_checksum(std::string_view body) {
  std::string bytes;
  append_word(bytes, compute_checksum(body));
  bytes += body;
  return bytes;
}

// Past the end of `bytes`, these return 0 or empty.
inline Word consume_number(std::string_view& bytes) {
  Word word = 0;
  if (bytes.size() >= sizeof word) std::memcpy(&word, bytes.data(), sizeof word);
  bytes.remove_prefix(std::min(bytes.size(), sizeof word));
  return word;
}

inline std::string_view consume_text(std::string_view& bytes) {
  const Word size = consume_number(bytes);
  const std::string_view text = bytes.substr(0, size);
  bytes.remove_prefix(text.size());
  return text;
}

// Returns false if the rest of `bytes` does not match the checksum.
inline bool consume_checksum(std::string_view& bytes) {
  const Word checksum = consume_number(bytes);
  return checksum == compute_checksum(bytes);
}

}  // namespace jobfit::cache_encoding
