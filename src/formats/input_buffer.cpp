#include "formats/input_buffer.hpp"

#include <unistd.h>

#include <cstring>

#include "base/literal_scanner.hpp"
#include "base/text.hpp"
#include "formats/decompression.hpp"

namespace jobfit {

ByteSource make_text_source(std::string_view text) {
  return [text](std::span<char> buffer) mutable -> Result<size_t> {
    const size_t count = text.copy(buffer.data(), buffer.size());
    text.remove_prefix(count);
    return count;
  };
}

ByteSource make_fd_source(int fd) {
  return [fd](std::span<char> buffer) -> Result<size_t> {
    const ssize_t count = TEMP_FAILURE_RETRY(read(fd, buffer.data(), buffer.size()));
    if (count < 0) return make_errno_error("cannot read");
    return count;
  };
}

InputBuffer::InputBuffer(ByteSource source, TextObserver on_text)
    : source_(std::move(source)),
      on_text_(std::move(on_text)),
      buffer_(std::make_unique_for_overwrite<char[]>(capacity_)) {
  if (is_compressed(peek(8))) {
    source_ = make_decompressing_source(std::string(window()), std::move(source_));
    end_ = 0;
    is_eof_ = false;
  }
  constexpr size_t kSampleSize = 16384;
  const std::string_view start = peek(kSampleSize);
  if (start.starts_with(kByteOrderMark)) skip(kByteOrderMark.size());
  if (start.starts_with("\xFF\xFE") || start.starts_with("\xFE\xFF")) {
    error_ = Error{"is UTF-16 text: save it as UTF-8"};
    is_eof_ = true;
    end_ = 0;
    return;
  }
  is_text_ = true;
  has_cr_newlines_ = !trim(start).contains('\n') && trim(start).contains('\r');
  normalise_text(begin_);
  if (on_text_) on_text_(window());
}

void InputBuffer::normalise_text(size_t start) {
  constexpr std::string_view kNoBreakSpace = "\xC2\xA0";
  char* const text = buffer_.get();
  if (has_cr_newlines_) std::replace(text + start, text + end_, '\r', '\n');
  const std::string_view contents(text, end_);
  end_ = std::min(contents.find(kNoBreakSpace, start), contents.size());
  for (size_t offset = end_; offset < contents.size(); ++offset) {
    const bool is_no_break_space = contents.substr(offset).starts_with(kNoBreakSpace);
    text[end_++] = is_no_break_space ? ' ' : text[offset];
    offset += is_no_break_space ? 1 : 0;
  }
}

bool InputBuffer::fill_buffer() {
  const size_t buffered = end_ - begin_;
  if (is_eof_ || buffered >= kMaxBufferSize) return false;
  if (buffered > capacity_ / 2 && capacity_ < kMaxBufferSize) {
    capacity_ = std::min(capacity_ * 4, kMaxBufferSize);
    auto new_buffer = std::make_unique_for_overwrite<char[]>(capacity_);
    window().copy(new_buffer.get(), buffered);
    buffer_ = std::move(new_buffer);
  } else if (begin_ > 0) {
    std::memmove(buffer_.get(), buffer_.get() + begin_, buffered);
  }
  begin_ = 0;
  const auto count = source_({buffer_.get() + buffered, capacity_ - buffered});
  if (!count) error_ = count.error();
  end_ = buffered + count.value_or(0);
  is_eof_ = end_ == buffered;
  if (is_text_) normalise_text(buffered > 0 ? buffered - 1 : 0);
  if (is_text_ && on_text_) on_text_(window().substr(buffered));
  return !is_eof_;
}

std::optional<std::string_view> InputBuffer::peek_line() {
  for (size_t searched = 0; peeked_length_ == 0;) {
    peeked_length_ = window().find('\n', searched) + 1;
    searched = window().size();
    if (peeked_length_ != 0 || fill_buffer()) continue;
    if (searched == 0) return std::nullopt;
    peeked_length_ = searched;
  }
  std::string_view line = window().substr(0, peeked_length_);
  while (line.ends_with('\n') || line.ends_with('\r')) line.remove_suffix(1);
  return line;
}

std::optional<std::string_view> InputBuffer::read_line() {
  const auto line = peek_line();
  if (!line) return line;
  offset_ += static_cast<std::int64_t>(peeked_length_);
  begin_ += std::exchange(peeked_length_, 0);
  ++line_number_;
  return line;
}

std::string_view InputBuffer::peek(size_t min_size) {
  while (window().size() < min_size && fill_buffer()) {
  }
  return window();
}

void InputBuffer::skip(size_t count) {
  const std::string_view skipped = window().substr(0, count);
  line_number_ += count_newlines(skipped);
  offset_ += std::ssize(skipped);
  begin_ += skipped.size();
  peeked_length_ = 0;
}

}  // namespace jobfit
