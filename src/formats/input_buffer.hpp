#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "base/result.hpp"

namespace jobfit {

// Reads into a buffer and returns the byte count, which is 0 at end of input.
using ByteSource = std::function<Result<size_t>(std::span<char>)>;

using TextObserver = std::function<void(std::string_view)>;

ByteSource make_text_source(std::string_view text);
ByteSource make_fd_source(int fd);

// A bounded buffer over a text stream, which is decompressed if necessary. A returned view is valid
// until the next read. CR line endings and no-break spaces are converted to LF and spaces.
class InputBuffer {
 public:
  // A longer line is returned in pieces. Also the maximum size that `peek` returns.
  static constexpr size_t kMaxBufferSize = size_t{16} << 20;

  // `on_text` receives each piece of the text once, when it is read from `source`.
  explicit InputBuffer(ByteSource source, TextObserver on_text = {});

  // These omit the line ending.
  std::optional<std::string_view> peek_line();
  std::optional<std::string_view> read_line();

  // The unconsumed text: at least `min_size` bytes, except at end of input.
  std::string_view peek(size_t min_size = 0);
  void skip(size_t count);

  // The number of the last consumed line, starting from 1.
  std::int64_t line_number() const { return line_number_; }
  std::int64_t offset() const { return offset_; }

  // The error that ended the input early, if any.
  const std::optional<Error>& error() const { return error_; }

 private:
  std::string_view window() const { return {buffer_.get() + begin_, end_ - begin_}; }
  bool fill_buffer();
  void normalise_text(size_t start);

  ByteSource source_;
  TextObserver on_text_;
  size_t capacity_ = size_t{120} << 10;  // Fits in L2, and is below malloc's mmap threshold.
  std::unique_ptr<char[]> buffer_;
  size_t begin_ = 0;
  size_t end_ = 0;
  size_t peeked_length_ = 0;  // The length of the next line with its ending; 0 if unknown.
  std::int64_t line_number_ = 0;
  std::int64_t offset_ = 0;
  bool is_eof_ = false;
  bool is_text_ = false;
  bool has_cr_newlines_ = false;
  std::optional<Error> error_;
};

}  // namespace jobfit
