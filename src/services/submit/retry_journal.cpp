#include "services/submit/retry_journal.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "base/text.hpp"

namespace jobfit {
namespace {

// "1 REQUEST LIMIT RETRIES MISCOUNTS [KILLED [START END]]", where 1 is the format version.
std::optional<RetryJournal::Entry> parse_entry(std::string_view text) {
  std::array<std::int64_t, 5> fields{};
  for (std::int64_t& field : fields)
    field = parse_number<std::int64_t>(consume_word(text)).value_or(-1);
  const auto [version, request, limit, retry_count, miscount_count] = fields;
  if (version != 1 || std::ranges::min(fields) < 0) return std::nullopt;
  const auto consume_time = [&]() -> std::optional<Timestamp> {
    const auto seconds = parse_number<std::uint32_t>(consume_word(text));
    return seconds > 0U ? std::optional(Timestamp(std::chrono::seconds(*seconds))) : std::nullopt;
  };
  return RetryJournal::Entry{
      {.id = std::string(consume_word(text)), .start = consume_time(), .end = consume_time()},
      {{Bytes(request), Bytes(limit)},
       static_cast<int>(retry_count),
       static_cast<int>(miscount_count)}};
}

}  // namespace

Result<RetryJournal> RetryJournal::open(const Spool& spool, std::string_view identity) {
  RetryJournal journal;
  journal.directory_ =
      spool.directory() / fmt("retry-{:016x}", std::hash<std::string_view>()(identity));
  auto lock =
      spool.create_directory()
          .and_then([&] { return make_directory(journal.directory_, 0700); })
          .and_then([&] { return open_file(journal.directory_ / "lock", O_RDWR | O_CREAT, 0600); });
  if (!lock) return propagate_error(lock);
  const auto locked = lock_file(*lock, journal.directory_.native(), Wait::no);
  if (!locked) return propagate_error(locked);
  if (!*locked) return make_error("another `jobfit submit` is already monitoring this submission");
  journal.lock_ = std::move(*lock);
  for (size_t index = 0;; ++index) {
    const Path file = journal.get_file_path(index, "entry");
    const auto text = read_file(file, kKiB);
    if (!text && text.error().code == std::errc::no_such_file_or_directory) return journal;
    auto entry = parse_entry(text.value_or(""));
    if (!entry)
      return make_error("cannot read {}: remove its directory to submit again", file.native());
    entry->reply_path = journal.get_file_path(index, "reply");
    std::error_code ignored;
    entry->time = floor<std::chrono::seconds>(
        std::chrono::file_clock::to_sys(last_write_time(file, ignored)));
    journal.entries_.push_back(std::move(*entry));
  }
}

Result<RetryJournal::Entry> RetryJournal::add_entry(const JobAttempt& killed_job,
                                                    const RetryState& retry_state) {
  const auto to_seconds = [](std::optional<Timestamp> time) {
    return time.value_or(Timestamp()).time_since_epoch().count();
  };
  const std::string killed_text = killed_job.id.empty()
                                      ? ""
                                      : fmt("{} {} {}", killed_job.id, to_seconds(killed_job.start),
                                            to_seconds(killed_job.end));
  const std::string text = fmt("1 {} {} {} {} {}\n", retry_state.memory_request.request.count(),
                               retry_state.memory_request.limit.count(), retry_state.retry_count,
                               retry_state.miscount_count, killed_text);
  const size_t index = entries_.size();
  return replace_file(get_file_path(index, "entry"), text, 0600, Sync::to_disk).transform([&] {
    return entries_.emplace_back(killed_job, retry_state, get_file_path(index, "reply"),
                                 floor<std::chrono::seconds>(now()));
  });
}

void RetryJournal::remove_last_entry() {
  unlink(entries_.back().reply_path.c_str());
  entries_.pop_back();
  unlink(get_file_path(entries_.size(), "entry").c_str());
}

// Renames the directory first, so that a partly deleted journal is never opened.
void RetryJournal::remove_all_entries() {
  const Path removed_directory = fmt("{}.{}", directory_.native(), getpid());
  std::error_code ignored;
  rename(directory_, removed_directory, ignored);
  lock_ = Fd();
  remove_all(removed_directory, ignored);
}

Path RetryJournal::get_file_path(size_t index, std::string_view extension) const {
  return directory_ / fmt("{}.{}", index, extension);
}

}  // namespace jobfit
