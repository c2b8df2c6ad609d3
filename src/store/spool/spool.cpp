#include "store/spool/spool.hpp"

#include <sys/stat.h>

#include <cctype>

#include "base/host.hpp"
#include "store/spool/directory_name.hpp"
#include "store/spool/job_note.hpp"
#include "store/spool/record.hpp"

namespace jobfit {
namespace {

// IDs come from the environment, so they may contain any byte.
std::string sanitize_file_name(std::string_view text) {
  std::string name(text.substr(0, 100));
  const auto is_unsafe = [](unsigned char c) { return std::isalnum(c) == 0 && c != '-'; };
  std::ranges::replace_if(name, is_unsafe, '_');
  return name;
}

bool is_ingested_file(const Path& file) {
  return file.native().ends_with(".json") || file.native().ends_with(kNoteSuffix);
}

// Creates a directory of `owner` in a shared store's spool, under a name that is still free.
Result<Path> create_fallback_directory(const StoreLayout& store, uid_t owner) {
  for (int index = 1; index < kMaxSpoolDirectoryCount; ++index) {
    Path directory = store.spool() / format_spool_directory_name(owner, index);
    if (auto created = make_directory(directory, 0770); !created) return propagate_error(created);
    struct stat status{};
    if (lstat(directory.c_str(), &status) == 0 && status.st_uid == owner) return directory;
  }
  return make_error("other users own every spool directory of UID {} in {}", owner,
                    store.spool().native());
}

}  // namespace

Result<Path> locate_store(const std::optional<std::string>& store_option, const Config& config) {
  for (const auto& directory :
       {store_option, get_environment_variable("JOBFIT_STORE"), config.get<std::string>("store")}) {
    if (directory) return expand_tilde(*directory);
  }
  if (auto directory = get_xdg_directory(XdgDirectory::data)) return *directory;
  return make_error("cannot locate the store: set JOBFIT_STORE or HOME");
}

Spool::Spool(Path store, uid_t owner)
    : store_{std::move(store)}, owner_(owner), directory_(store_.spool() / std::to_string(owner)) {}

// In a shared store, another user could create this directory first and then read its records.
Result<> Spool::check_owner() const {
  struct stat status{};
  if (lstat(directory_.c_str(), &status) != 0)
    return make_errno_error("cannot access {}", directory_.native());
  if (status.st_uid == owner_ || !store_.is_shared()) return {};
  return make_error("{} belongs to {}", directory_.native(), get_user_name(status.st_uid));
}

Result<> Spool::write(const Measurement& measurement) const {
  return write(get_record_path(measurement), encode_record(measurement));
}

Path Spool::get_record_path(const Measurement& measurement) const {
  return directory_ / fmt("{}@{}.json", sanitize_file_name(get_group_key(measurement)),
                          sanitize_file_name(measurement.id));
}

Result<> Spool::write(const Path& file, std::string_view text) const {
  // Only the user, and the service account of a shared store, can enter the directory.
  const auto try_write = [&] {
    return check_owner().and_then([&] { return replace_file(file, text, 0640, Sync::no); });
  };
  Result<> result = try_write();
  if (result) return result;
  const bool is_misowned = !result.error().code;
  if (is_misowned && file.parent_path() == directory_ && is_ingested_file(file)) {
    return create_fallback_directory(store_, owner_).and_then([&](const Path& directory) {
      return replace_file(directory / file.filename(), text, 0640, Sync::no);
    });
  }
  if (result.error().code != std::errc::no_such_file_or_directory) return result;
  return create_directory().and_then(try_write);
}

Result<> Spool::create_directory() const {
  return make_directory(store_.root, 0700)
      .and_then([&] { return make_directory(directory_, store_.is_shared() ? 0770 : 0700); })
      .and_then([&] { return check_owner(); });
}

Result<> Spool::write_note(const JobRecord& record) const {
  const JobAttempt& job = record.job;
  const std::string suffix =
      job.end ? fmt("@ended{}", kNoteSuffix) : std::string(kSubmissionNoteSuffix);
  return write(directory_ / (sanitize_file_name(job.id) + suffix), encode_note(record));
}

std::vector<std::string> Spool::list_file_names() const {
  std::vector<std::string> names;
  if (!check_owner()) return names;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(directory_, ignored)) {
    names.emplace_back(entry.path().native(), directory_.native().size() + 1);
  }
  return names;
}

std::vector<Path> Spool::list_record_files(const std::optional<std::string>& group) const {
  const std::string prefix = group ? sanitize_file_name(*group) + "@" : "";
  std::vector<Path> paths;
  for (const std::string& name : list_file_names()) {
    if (name.starts_with(prefix) && name.ends_with(".json")) paths.push_back(directory_ / name);
  }
  std::ranges::sort(paths);
  return paths;
}

std::vector<Measurement> Spool::read_group(const std::string& group) const {
  std::vector<Measurement> records;
  for (const Path& file : list_record_files(group)) {
    auto record = read_record(file);
    if (record && get_group_key(*record) == group) records.push_back(std::move(*record));
  }
  return records;
}

Result<Measurement> read_record(const Path& file) {
  const auto text = read_file(file, kMiB);
  if (!text) return propagate_error(text);
  auto record = decode_record(*text);
  if (!record) return make_error("{}: {}", file.native(), record.error().message);
  return record;
}

}  // namespace jobfit
