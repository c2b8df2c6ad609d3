#include "store/history/spool_reader.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/host.hpp"
#include "base/text.hpp"
#include "store/spool/change_log.hpp"
#include "store/spool/directory_name.hpp"
#include "store/spool/job_note.hpp"
#include "store/spool/record.hpp"
#include "store/spool/training_cache.hpp"

namespace jobfit {
namespace {

// Long enough for the scheduler to have reported the submitted job.
constexpr Seconds kSubmissionRetention = std::chrono::days(45);

std::vector<std::string> list_entry_names(const Path& directory) {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(directory, error), end; !error && entry != end;
       entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  return names;
}

Result<Fd> open_directory(const Path& directory) {
  return open_file(directory, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
}

Seconds get_age(const struct stat& status) {
  return now() - Timestamp(std::chrono::seconds(status.st_mtime));
}

// The part of a spooled record that has its ID and its user.
JobAttempt& get_subject(JobRecord& note) { return note.job; }
Measurement& get_subject(Measurement& record) { return record; }

bool is_future_dated(const JobAttempt& note) {
  return std::max({note.submit, note.start, note.end}) > get_max_record_time();
}
bool is_future_dated(const Measurement& record) {
  return std::max(record.start, record.end()) > get_max_record_time();
}

bool is_record_name(std::string_view name) { return name.ends_with(".json"); }

std::optional<uid_t> get_file_owner(const Path& path) {
  struct stat status{};
  return lstat(path.c_str(), &status) == 0 ? std::optional(status.st_uid) : std::nullopt;
}

// Reads one user's directory. Only root and the store's owner, whose UID the agent uses, can
// attribute a record to another user.
class UserSpoolReader {
 public:
  UserSpoolReader(const StoreLayout& store, const std::string& directory_name, uid_t uid)
      : directory_(store.spool() / directory_name),
        owner_(store.is_shared() ? std::optional(uid) : std::nullopt),
        login_(owner_ ? get_user_name(uid) : ""),
        is_trusted_(uid == 0 || uid == get_file_owner(store.spool())) {}

  Result<> read(const SpoolReadOptions& options, std::vector<ExpiredFile>& expired) const {
    const auto fd = open_directory(directory_);
    if (!fd) return propagate_error(fd);
    for (std::string& name : list_entry_names(directory_)) {
      if (options.name_filter && !options.name_filter(name)) continue;
      struct stat status{};
      if (name.starts_with('.') && !is_record_name(name)) {  // A killed writer's temporary file.
        const bool is_expired =
            fstatat(fd->get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            get_age(status) > kUnfinishedRetention;
        if (is_expired) expired.emplace_back(directory_, name);
      }
      // A power failure can leave a file empty. Other invalid files may need a newer jobfit.
      const auto expire_if_empty = [&] {
        if (S_ISREG(status.st_mode) && status.st_size == 0 &&
            get_age(status) > kUnfinishedRetention)
          expired.emplace_back(directory_, name);
      };
      if (name.ends_with(kNoteSuffix) && options.on_note) {
        auto note = read_entry(fd->get(), name, status, decode_note);
        if (!note && options.on_error) options.on_error(format_error(name, note.error()));
        if (!note) {
          expire_if_empty();
          continue;
        }
        const Seconds retention =
            note->job.end ? Seconds(kFinishedRetention) : kSubmissionRetention;
        if (get_age(status) > retention) expired.emplace_back(directory_, name);
        options.on_note(std::move(*note));
      }
      if (!is_record_name(name)) continue;
      auto record = read_entry(fd->get(), name, status, decode_record);
      if (record) {
        const Seconds retention =
            record->has_ended() ? Seconds(kFinishedRetention) : kUnfinishedRetention;
        if (get_age(status) > retention) expired.emplace_back(directory_, std::move(name));
        options.on_record(std::move(*record));
      } else if (record.error().code != std::errc::no_such_file_or_directory && options.on_error) {
        options.on_error(format_error(name, record.error()));
        expire_if_empty();
      }
    }
    return {};
  }

  Result<> erase_records(const std::string& user) const {
    const bool is_user_directory = owner_ && login_ == user;
    if (owner_ && !is_user_directory && !is_trusted_) return {};
    const auto fd = open_directory(directory_);
    if (!fd) return propagate_error(fd);
    // Relative to the descriptor, because the directory's owner can replace it with a symlink.
    const Path open_path = fmt("/proc/self/fd/{}", fd->get());
    Result<> result;
    for (const std::string& name : list_entry_names(directory_)) {
      if (name == kChangeDirectoryName && !is_user_directory)
        erase_user_changes(open_path / name, user);
      const bool is_cache = !owner_ && name == kTrainingCacheName;
      if (!is_user_directory && !is_cache && read_user_name(fd->get(), name) != user) continue;
      if (unlinkat(fd->get(), name.c_str(), 0) == 0 || errno == ENOENT) continue;
      std::error_code error(errno, std::generic_category());
      if (error == std::errc::is_a_directory) remove_all(open_path / name, error);
      if (error && result)
        result = make_error("cannot remove {}: {}", (directory_ / name).native(), error.message());
    }
    return result;
  }

 private:
  std::string read_user_name(int directory_fd, const std::string& name) const {
    struct stat status{};
    if (name.ends_with(kNoteSuffix))
      return read_entry(directory_fd, name, status, decode_note).value_or(JobRecord()).job.user;
    const auto record = read_entry(directory_fd, name, status, decode_record);
    return record ? record->user : "";
  }

  std::string format_error(const std::string& name, const Error& error) const {
    return fmt("{}: {}", (directory_ / name).native(), error.message);
  }

  template <class Record>
  Result<Record> read_entry(int directory_fd, const std::string& name, struct stat& status,
                            Result<Record> (*decode)(std::string_view)) const {
    const Fd file(
        openat(directory_fd, name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    if (!file || fstat(file.get(), &status) != 0) return make_errno_error("cannot open the file");
    if (!S_ISREG(status.st_mode)) return make_error("not a regular file");
    if (owner_ && status.st_uid != owner_) return make_error("the file is not owned by {}", login_);
    auto record = read_all(file.get(), "the file", kMiB).and_then(decode);
    if (!record) return record;
    auto& subject = get_subject(*record);
    if (subject.id.empty()) return make_error("the record has no id");
    if (is_future_dated(subject)) return make_error("the record is dated more than a day ahead");
    if constexpr (std::same_as<Record, Measurement>) {  // Reports would expand a host list.
      if (subject.host.find_first_of("[,") != std::string::npos)
        return make_error("the record names more than one host");
      subject.is_user_writable = owner_ && !is_trusted_;
    }
    if (owner_ && (!is_trusted_ || subject.user.empty())) subject.user = login_;
    return record;
  }

  Path directory_;
  std::optional<uid_t> owner_;
  std::string login_;
  bool is_trusted_;
};

// Only the owner of a shared store can list its spool, so `only_uid` selects names to probe.
std::vector<UserSpoolReader> make_spool_readers(const StoreLayout& store,
                                                std::optional<uid_t> only_uid) {
  const bool is_shared = store.is_shared();
  std::vector<UserSpoolReader> readers;
  if (is_shared && only_uid) {
    for (int index = 0; index < kMaxSpoolDirectoryCount; ++index) {
      const std::string name = format_spool_directory_name(*only_uid, index);
      const auto owner = get_file_owner(store.spool() / name);
      if (owner == only_uid) readers.emplace_back(store, name, *only_uid);
      if (!owner || owner == only_uid) break;
    }
    return readers;
  }
  for (const std::string& name : list_entry_names(store.spool())) {
    const auto uid = parse_spool_directory_name(name);
    if (uid && (!is_shared || get_file_owner(store.spool() / name) == uid))
      readers.emplace_back(store, name, *uid);
  }
  return readers;
}

}  // namespace

std::vector<ExpiredFile> read_spool(const StoreLayout& store, const SpoolReadOptions& options) {
  std::vector<ExpiredFile> expired;
  for (const UserSpoolReader& reader : make_spool_readers(store, options.only_uid)) {
    const auto result = reader.read(options, expired);
    if (!result && options.on_error) options.on_error(result.error().message);
  }
  return expired;
}

void remove_expired_files(std::span<const ExpiredFile> files) {
  const auto is_same_directory = [](const ExpiredFile& a, const ExpiredFile& b) {
    return a.directory == b.directory;
  };
  for (const auto siblings : files | std::views::chunk_by(is_same_directory)) {
    const auto directory = open_directory(siblings.front().directory);
    if (!directory) continue;  // A remaining file is read again, which is idempotent.
    for (const ExpiredFile& file : siblings) unlinkat(directory->get(), file.name.c_str(), 0);
  }
}

std::vector<std::string> quarantine_misowned_entries(const StoreLayout& store) {
  std::vector<std::string> warnings;
  for (const std::string& name :
       store.is_shared() ? list_entry_names(store.spool()) : decltype(warnings)()) {
    const Path entry = store.spool() / name;
    const auto uid = parse_spool_directory_name(name);
    const auto owner = get_file_owner(entry);
    if (!uid || !owner || owner == uid) continue;
    const Path quarantine_path =
        fmt("{}.by-{}.{}", entry.native(), *owner, now().time_since_epoch().count());
    const bool is_moved = rename(entry.c_str(), quarantine_path.c_str()) == 0;
    warnings.push_back(fmt("{} was made by {}, and is {}", entry.native(), get_user_name(*owner),
                           is_moved ? "now " + quarantine_path.filename().native() : "ignored"));
  }
  return warnings;
}

Result<> erase_spooled_records(const StoreLayout& store, const std::string& user) {
  Result<> result;
  for (const UserSpoolReader& reader : make_spool_readers(store, std::nullopt)) {
    if (auto erased = reader.erase_records(user); result) result = std::move(erased);
  }
  return result;
}

}  // namespace jobfit
