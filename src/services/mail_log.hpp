#pragma once

// The log of sent digests and of their advice.

#include <map>
#include <span>

#include "store/history/advice_row.hpp"
#include "store/history/store_lock.hpp"

namespace jobfit {

// STORE/history/digests: a line for each mail that was sent, which one write appends. The `advice`
// tables are derived from it, so the next writer completes them after an interruption.
class MailLog {
 public:
  enum class OpenMode { read, write };

  // OpenMode::write takes an exclusive lock: a second writer blocks, then reads the new entries.
  // With Wait::no it fails with `device_or_resource_busy` instead.
  static Result<MailLog> open(const Path& store, OpenMode mode, Wait wait = Wait::yes);

  // Oldest first. `recipient` is one line, such as "user ann".
  std::span<const Timestamp> get_send_times(const std::string& recipient) const;

  bool is_writable() const { return lock_.has_value(); }

  // The functions below need OpenMode::write. Each but add_entry also writes the tables.
  Result<> add_entry(const std::string& recipient, Timestamp time,
                     std::span<const AdviceRow> advice);
  Result<> write_tables() const;
  // Removes the mails to `login`, and the advice about their jobs from managers' mails.
  Result<> erase_user(const std::string& login);
  // Keeps the time and the recipient of each mail, which decide when the next is due.
  Result<> remove_advice_before(Timestamp cutoff);

 private:
  struct Entry {
    Timestamp time;
    std::string recipient;
    std::string advice_json;  // Empty if the version that sent the mail logged no advice.

    std::string format_line() const;
    std::vector<AdviceRow> parse_advice() const;
  };

  void parse_entries(std::string_view text);
  Result<> rewrite_log();

  StoreLayout store_;
  std::optional<StoreLock> lock_;
  Fd file_;
  std::vector<Entry> entries_;
  std::map<std::string, std::vector<Timestamp>> send_times_;
};

// Calls `update` on the log, opened for writing.
Result<> update_mail_log(const Path& store, std::function_ref<Result<>(MailLog&)> update);

// Completes the tables after an interrupted writer, and removes the advice before `cutoff`. Reads
// the log only if either is needed, and does nothing while a digest is being sent.
Result<> maintain_mail_log(const Path& store, std::optional<Timestamp> cutoff);

}  // namespace jobfit
