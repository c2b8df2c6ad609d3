#include "services/mail_log.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "base/json.hpp"
#include "base/text.hpp"
#include "store/history/advice_table.hpp"
#include "store/history/column_conversion.hpp"
#include "store/history/table.hpp"

namespace jobfit {
namespace {

constexpr std::string_view kHeader = "jobfit digests 1\n";
constexpr Bytes kMaxLogSize = kGiB * 4;

Path get_log_path(const StoreLayout& store) { return store.history() / "digests"; }

// Holds the size that the log had when the tables were last written.
Path get_checkpoint_path(const StoreLayout& store) { return store.history() / "digests.size"; }

std::string format_log_size(const StoreLayout& store) {
  std::error_code ignored;
  return std::to_string(file_size(get_log_path(store), ignored));
}

// The lock has its own file, because rewrite_log replaces the log.
Result<StoreLock> acquire_lock(const StoreLayout& store, Wait wait) {
  return check_store_owner(store)
      .and_then([&] { return make_directory(store.history(), 0700); })
      .and_then([&] {
        return StoreLock::acquire(store.history() / "digests.lock",
                                  [&] { return wait == Wait::yes; });
      });
}

// A killed replace_file leaves its temporary file, which may name a user who is then erased.
void remove_temporary_files(const StoreLayout& store) {
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(store.history(), ignored)) {
    if (entry.path().filename().native().starts_with(".digests.")) remove(entry.path(), ignored);
  }
}

std::string serialize_advice(std::span<const AdviceRow> rows) {
  Json list = Json::array();
  for (const AdviceRow& row : rows) {
    Json& object = list.emplace_back();
    AdviceRow::for_each_column(
        [&](FieldInfo field, const auto& value) {
          if (stored::has_value(value)) object[field.key] = value;
        },
        row);
  }
  return std::string(trim(serialize_json(list, -1)));
}

}  // namespace

std::string MailLog::Entry::format_line() const {
  return fmt("{} {}{}{}\n", time.time_since_epoch().count(), recipient,
             advice_json.empty() ? "" : "\t", advice_json);
}

// A full disk can truncate a line. Its mail then counts as one whose advice is unknown.
std::vector<AdviceRow> MailLog::Entry::parse_advice() const {
  try {
    std::vector<AdviceRow> rows;
    for (const Json& object : Json::parse(advice_json)) {
      AdviceRow::for_each_column(
          [&](FieldInfo field, auto& value) {
            if (object.contains(field.key)) object.at(field.key).get_to(value);
          },
          rows.emplace_back());
    }
    return rows;
  } catch (const Json::exception&) {
    std::string_view login = recipient;
    if (consume_until(login, ' ') != "user") return {};
    return {{.time = time, .recipient = std::string(login), .user = std::string(login)}};
  }
}

Result<MailLog> MailLog::open(const Path& store, OpenMode mode, Wait wait) {
  MailLog log;
  log.store_ = {store};
  const Path path = get_log_path(log.store_);
  const bool is_writer = mode == OpenMode::write;
  if (is_writer) {
    auto lock = acquire_lock(log.store_, wait);
    if (!lock) return propagate_error(lock);
    log.lock_.emplace(std::move(*lock));
  }
  auto file = open_file(path, is_writer ? O_RDWR | O_CREAT | O_APPEND : O_RDONLY, 0600);
  if (!file && !is_writer) {
    const auto code = file.error().code;  // Any user may preview in a shared store.
    if (code == std::errc::no_such_file_or_directory || code == std::errc::permission_denied)
      return log;
  }
  if (!file) return propagate_error(file);
  log.file_ = std::move(*file);

  const auto text = read_all(log.file_.get(), path.native(), kMaxLogSize);
  if (!text) return propagate_error(text);
  if (!text->empty() && !text->starts_with(kHeader))
    return make_error("{} is corrupt, or was written by a newer jobfit version", path.native());
  log.parse_entries(*text);
  const std::string_view missing_prefix = text->empty()           ? kHeader
                                          : text->ends_with('\n') ? ""
                                                                  : "\n";
  if (!is_writer) return log;
  return write_all(log.file_.get(), missing_prefix, path.native()).transform([&] {
    return std::move(log);
  });
}

void MailLog::parse_entries(std::string_view text) {
  for (std::string_view line : split(text, '\n')) {
    const auto seconds = parse_number<std::int64_t>(consume_until(line, ' '));
    if (!seconds) continue;
    const Timestamp time{std::chrono::seconds(*seconds)};
    const std::string recipient(consume_until(line, '\t'));
    send_times_[recipient].push_back(time);
    entries_.push_back({time, recipient, std::string(line)});
  }
}

std::span<const Timestamp> MailLog::get_send_times(const std::string& recipient) const {
  const auto entry = send_times_.find(recipient);
  return entry == send_times_.end() ? std::span<const Timestamp>() : entry->second;
}

Result<> MailLog::add_entry(const std::string& recipient, Timestamp time,
                            std::span<const AdviceRow> advice) {
  send_times_[recipient].push_back(time);
  entries_.push_back({time, recipient, serialize_advice(advice)});
  return write_all(file_.get(), entries_.back().format_line(), get_log_path(store_).native());
}

Result<> MailLog::write_tables() const {
  std::vector<AdviceRow> rows;
  for (const Entry& entry : entries_) rows.append_range(entry.parse_advice());
  return write_advice_tables(store_, rows).and_then([&] {
    return replace_file(get_checkpoint_path(store_), format_log_size(store_), 0600, Sync::no);
  });
}

// The checkpoint is removed first, since a later size of the log could equal it.
Result<> MailLog::rewrite_log() {
  std::string text(kHeader);
  for (const Entry& entry : entries_) text += entry.format_line();
  unlink(get_checkpoint_path(store_).c_str());
  remove_temporary_files(store_);
  file_ = Fd();
  return replace_file(get_log_path(store_), text, 0600, Sync::to_disk).and_then([&] {
    return write_tables();
  });
}

Result<> MailLog::erase_user(const std::string& login) {
  std::erase_if(entries_, [&](const Entry& entry) {
    return entry.recipient.substr(entry.recipient.find(' ') + 1) == login;
  });
  for (Entry& entry : entries_) {
    if (entry.advice_json.empty()) continue;
    std::vector<AdviceRow> rows = entry.parse_advice();
    std::erase_if(rows, [&](const AdviceRow& row) { return row.user == login; });
    entry.advice_json = serialize_advice(rows);
  }
  return rewrite_log();
}

Result<> MailLog::remove_advice_before(Timestamp cutoff) {
  for (Entry& entry : entries_) {
    if (entry.time < cutoff) entry.advice_json = serialize_advice({});
  }
  return rewrite_log();
}

Result<> update_mail_log(const Path& store, std::function_ref<Result<>(MailLog&)> update) {
  auto log = MailLog::open(store, MailLog::OpenMode::write);
  return log ? update(*log) : propagate_error(log);
}

Result<> maintain_mail_log(const Path& store, std::optional<Timestamp> cutoff) {
  const StoreLayout layout{store};
  if (access(get_log_path(layout).c_str(), F_OK) != 0) return {};
  const auto times = StoredTable<AdviceRow>(layout.history()).get_time_range();
  const bool is_current = times && (!*times || (*times)->first >= cutoff) &&
                          read_file(get_checkpoint_path(layout)) == format_log_size(layout);
  if (is_current) return {};
  auto log = MailLog::open(store, MailLog::OpenMode::write, Wait::no);
  if (!log)
    return log.error().code == std::errc::device_or_resource_busy ? Result<>()
                                                                  : propagate_error(log);
  return cutoff ? log->remove_advice_before(*cutoff) : log->write_tables();
}

}  // namespace jobfit
