#include "store/history/erased_users.hpp"

#include <random>

#include "base/text.hpp"
#include "store/checksum.hpp"

namespace jobfit {

// The first line is the salt, and each other line is "HASH TIME".
Result<ErasedUsers> ErasedUsers::load(const StoreLayout& store) {
  ErasedUsers users;
  users.file_ = store.history() / "erased-users";
  const auto text = read_file(users.file_);
  if (!text && text.error().code == std::errc::no_such_file_or_directory) return users;
  if (!text) return propagate_error(text);
  const auto format_error =
      make_error("{} is damaged: restore it from a backup, or remove it and erase its users again",
                 users.file_.native());
  std::string_view rest = *text;
  const auto salt = parse_number<std::uint64_t>(consume_until(rest, '\n'));
  if (!salt) return format_error;
  users.salt_ = *salt;
  while (!rest.empty()) {
    std::string_view line = consume_until(rest, '\n');
    const auto hash = parse_number<std::uint64_t>(consume_until(line, ' '));
    const auto seconds = parse_number<std::int64_t>(line);
    if (!hash || !seconds) return format_error;
    users.erase_times_[*hash] = Timestamp(std::chrono::seconds(*seconds));
  }
  return users;
}

bool ErasedUsers::is_erased(const std::string& user, std::optional<Timestamp> time) const {
  if (erase_times_.empty()) return false;
  const auto entry = erase_times_.find(compute_checksum(user, salt_));
  return entry != erase_times_.end() && time <= entry->second;
}

bool ErasedUsers::is_erased(const JobAttempt& job) const {
  return is_erased(job.user, job.start ? job.start : (job.end ? job.end : job.submit));
}

Result<> ErasedUsers::add_user(const std::string& user, Timestamp time) {
  if (erase_times_.empty()) {
    std::random_device random;
    salt_ = std::uniform_int_distribution<std::uint64_t>()(random);
  }
  erase_times_[compute_checksum(user, salt_)] = time;
  std::string text = fmt("{}\n", salt_);
  for (const auto& [hash, erase_time] : erase_times_)
    text += fmt("{} {}\n", hash, erase_time.time_since_epoch().count());
  return replace_file(file_, text, 0600, Sync::to_disk);
}

}  // namespace jobfit
