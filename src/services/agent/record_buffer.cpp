#include "services/agent/record_buffer.hpp"

#include <functional>

#include "base/file_size.hpp"
#include "base/text.hpp"

namespace jobfit {
namespace {

constexpr Bytes kMaxBufferSize = kGiB;

bool is_temporary_file(const Path& file) { return file.filename().native().starts_with('.'); }

// Stops as soon as `visit` returns false, and then returns false.
bool visit_entries(const Path& directory, std::function_ref<bool(const Path&)> visit) {
  std::error_code error;
  for (std::filesystem::directory_iterator entry(directory, error), end; !error && entry != end;
       entry.increment(error)) {
    if (!is_temporary_file(entry->path()) && !visit(entry->path())) return false;
  }
  return true;
}

}  // namespace

RecordBuffer::RecordBuffer(Path directory) : directory_(std::move(directory)) {
  std::ignore = for_each_file(directory_, [&](const Path& file) {
    if (!is_temporary_file(file)) size_ = size() + get_file_size(file).value_or(Bytes());
  });
}

Result<> RecordBuffer::write_record(uid_t owner, const Path& name, std::string_view text) {
  const Path file = directory_ / std::to_string(owner) / name;
  const std::scoped_lock lock(mutex_);
  const Bytes new_size = size() - get_file_size(file).value_or(Bytes()) + Bytes(std::ssize(text));
  Result<> written = make_directory(file.parent_path(), 0700).and_then([&]() -> Result<> {
    if (new_size > kMaxBufferSize)
      return make_error("{} has reached its limit of {}", directory_.native(), kMaxBufferSize);
    return replace_file(file, text, 0600, Sync::no);
  });
  if (written) {
    size_ = new_size;
  } else {
    remove_file(file);
  }
  return written;
}

bool RecordBuffer::drain_records(Consumer consume) {
  const auto drain_record = [&](uid_t owner, const Path& file) {
    const auto text = read_file(file);
    if (!text) return true;
    // A power failure may leave an empty file.
    if (!text->empty() && !consume(owner, file.filename(), *text)) return false;
    const std::scoped_lock lock(mutex_);
    if (read_file(file).value_or("") == *text) remove_file(file);  // Unless it was just replaced.
    return true;
  };
  bool is_drained = true;
  visit_entries(directory_, [&](const Path& owner_directory) {
    if (const auto owner = parse_number<uid_t>(owner_directory.filename().native()))
      is_drained &= visit_entries(owner_directory, std::bind_front(drain_record, *owner));
    return true;
  });
  return is_drained;
}

void RecordBuffer::remove_file(const Path& file) {
  const Bytes removed_size = get_file_size(file).value_or(Bytes());
  if (std::error_code ignored; remove(file, ignored)) size_ = clamp_to_zero(size() - removed_size);
}

}  // namespace jobfit
