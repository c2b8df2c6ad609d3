#pragma once

#include <map>

#include "store/history/manifest.hpp"
#include "store/history/pending_rows.hpp"
#include "store/layout.hpp"

namespace jobfit {

// Maintains each user's copy of their rows in a shared store. Does nothing in a personal store.
class Publisher {
 public:
  explicit Publisher(const StoreLayout& store);

  // Call before changing history. If `finish` is not reached, the next writer republishes all rows.
  Result<> begin();

  // `rows` must be all the rows of the changed key.
  template <class Row>
  void on_rows_changed(std::span<const Row> rows) {
    if (!is_shared_ || is_stale_) return;
    for (const Row& row : rows) add(row);
  }

  // Makes `finish` copy every row again.
  void republish_all() { is_stale_ = true; }

  // Whether `begin` found an account for a login whose rows could not be published.
  bool has_new_account() const { return has_new_account_; }

  Result<> finish(Manifest& manifest);

 private:
  template <class Row>
  void add(const Row& row) {
    if (const auto uid = find_uid(get_user(row))) pending_.add(row, *uid);
  }

  std::optional<uid_t> find_uid(const std::string& user);
  Result<> save_unresolved_logins();

  StoreLayout store_;
  bool is_shared_;
  bool is_stale_ = false;
  bool has_new_account_ = false;
  std::vector<std::string> unresolved_logins_;  // A queue of the logins that have no account.
  PendingRows pending_;
  std::map<std::string, std::optional<uid_t>> uids_;
};

// Creates a marker file that means the published copies may be stale.
Result<> mark_unpublished(const StoreLayout& store);

// The next commit then republishes all rows, and lists only the logins that still have some.
void invalidate_unresolved_logins(const StoreLayout& store);

}  // namespace jobfit
