#include "store/spool/change_log.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <random>

#include "base/json.hpp"
#include "base/string_scanning.hpp"
#include "model/name_pattern.hpp"

namespace jobfit {
namespace {

constexpr int kChangeVersion = 1;
constexpr std::string_view kFinishedExtension = ".json";
constexpr std::string_view kUnfinishedExtension = ".unfinished";

void for_each_change_field(auto&& visit, auto& change) {
  visit("time", change.time);
  visit("kind", change.kind);
  visit("scheduler", change.scheduler);
  visit("cluster", change.cluster);
  visit("user", change.user);
  visit("job_ids", change.ids);
  visit("original_requested_bytes", change.original_request);
  visit("original_limit_bytes", change.original_limit);
  visit("previous_requested_bytes", change.previous_request);
  visit("requested_bytes", change.request);
  visit("limit_bytes", change.limit);
  visit("killed_start_time", change.killed_start);
  visit("reason", change.reason);
}

Json serialize_change(const RequestChange& change) {
  Json json{{"jobfit_change", kChangeVersion}};
  for_each_change_field([&](std::string_view key, const auto& value) { json[key] = value; },
                        change);
  return json;
}

// Root reads files that their owner can replace with a symlink or a FIFO.
std::optional<ChangeLog::UnfinishedChange> read_change(const Path& file) {
  const auto text = open_file(file, O_RDONLY | O_NOFOLLOW | O_NONBLOCK).and_then([&](const Fd& fd) {
    return read_all(fd.get(), file.native(), kMiB * 4);
  });
  if (!text) return std::nullopt;
  try {
    const Json json = Json::parse(*text);
    if (json.at("jobfit_change") != kChangeVersion) return std::nullopt;
    ChangeLog::UnfinishedChange result{file};
    for_each_change_field([&](std::string_view key, auto& value) { json.at(key).get_to(value); },
                          result.change);
    if (json.contains("options")) json.at("options").get_to(result.options);
    return result;
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

// Those whose names contain `filter`, sorted by time. A site's pass lists one log many times, and
// directory_iterator is slow to build a path for every entry.
std::vector<Path> list_change_files(const Path& directory, std::string_view filter = {}) {
  std::vector<Path> files;
  DIR* const stream = opendir(directory.c_str());
  if (stream == nullptr) return files;
  while (const dirent* entry = readdir(stream)) {
    const std::string_view name = entry->d_name;
    if (starts_with_digit(name) && name.contains(filter)) files.push_back(directory / name);
  }
  closedir(stream);
  std::ranges::sort(files, {}, [](const Path& file) -> auto& { return file.native(); });
  return files;
}

// An operator's log has the changes of many users, so a file's name tells whose it is.
std::string make_user_tag(std::string_view user) { return fmt("-u{:08x}-", hash_feature(user)); }

std::string make_file_name(const RequestChange& change, std::string_view extension) {
  return fmt("{}{}{:08x}{}", now().time_since_epoch().count(), make_user_tag(change.user),
             std::random_device()(), extension);
}

}  // namespace

std::string encode_change(const RequestChange& change) {
  return serialize_json(serialize_change(change), -1);
}

void erase_user_changes(const Path& directory, std::string_view user) {
  for (const Path& file : list_change_files(directory)) {
    if (const auto entry = read_change(file); entry && entry->change.user == user)
      unlink(file.c_str());
  }
}

ChangeLog::ChangeLog(Spool spool)
    : spool_(std::move(spool)), directory_(spool_.directory() / kChangeDirectoryName) {}

Result<> ChangeLog::create_directory() const {
  return spool_.create_directory().and_then([&] { return make_directory(directory_, 0770); });
}

Result<> ChangeLog::add_change(const RequestChange& change) const {
  return create_directory().and_then([&] {
    return replace_file(directory_ / make_file_name(change, kFinishedExtension),
                        encode_change(change), 0640, Sync::no);
  });
}

Result<Path> ChangeLog::begin_change(const RequestChange& change,
                                     std::span<const std::string> options) const {
  Json json = serialize_change(change);
  json["options"] = std::vector(options.begin(), options.end());
  Path file = directory_ / make_file_name(change, kUnfinishedExtension);
  return create_directory()
      .and_then([&] { return replace_file(file, serialize_json(json, -1), 0640, Sync::to_disk); })
      .transform([&] { return file; });
}

// Rewrites the file before it renames it, so that a change is never in two files.
Result<> ChangeLog::commit_change(const Path& file, const RequestChange& change) {
  return replace_file(file, encode_change(change), 0640, Sync::no).and_then([&]() -> Result<> {
    if (rename(file.c_str(), Path(file).replace_extension(kFinishedExtension).c_str()) == 0)
      return {};
    return make_errno_error("cannot rename {}", file.native());
  });
}

void ChangeLog::discard_change(const Path& file) { unlink(file.c_str()); }

std::vector<ChangeLog::UnfinishedChange> ChangeLog::read_unfinished_changes() const {
  std::vector<UnfinishedChange> changes;
  for (const Path& file : list_change_files(directory_, kUnfinishedExtension)) {
    if (auto change = read_change(file)) changes.push_back(std::move(*change));
  }
  return changes;
}

std::vector<RequestChange> ChangeLog::read_changes(std::string_view user) const {
  std::vector<RequestChange> changes;
  const std::string tag = user.empty() ? "" : make_user_tag(user);
  for (const Path& file : list_change_files(directory_, tag)) {
    if (auto entry = read_change(file)) changes.push_back(std::move(entry->change));
  }
  return changes;
}

std::optional<Timestamp> ChangeLog::get_modification_time() const {
  struct stat status{};
  if (stat(directory_.c_str(), &status) != 0) return std::nullopt;
  return Timestamp(std::chrono::seconds(status.st_mtime));
}

void ChangeLog::remove_changes_before(Timestamp time) const {
  for (const Path& file : list_change_files(directory_)) {
    const auto milliseconds =
        parse_number<std::int64_t>(get_leading_digits(get_base_name(file.native())));
    if (Instant(std::chrono::milliseconds(milliseconds.value_or(0))) < time) discard_change(file);
  }
}

Result<Fd> ChangeLog::acquire_lock() const {
  const Path path = spool_.directory() / "changes.lock";
  auto file = spool_.create_directory().and_then(
      [&] { return open_file(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK, 0600); });
  if (!file) return file;
  return lock_file(*file, path.native(), Wait::yes).transform([&](bool) {
    return std::move(*file);
  });
}

}  // namespace jobfit
