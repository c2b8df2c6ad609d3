#include "store/history/publisher.hpp"

#include <unistd.h>

#include <set>

#include "base/host.hpp"
#include "base/text.hpp"
#include "store/history/atomic_file_writer.hpp"
#include "store/history/sharing.hpp"
#include "store/history/table.hpp"

namespace jobfit {
namespace {

Path get_marker_path(const StoreLayout& store) { return store.history() / "unpublished"; }

Path get_unresolved_logins_path(const StoreLayout& store) {
  return store.history() / "unresolved-logins";
}

template <class Row>
Result<bool> replace_rows(std::vector<Row>& rows, std::span<Row> incoming) {
  if (std::ranges::equal(rows, incoming, Codec<Row>::equal)) return false;
  rows.assign_range(incoming);
  return true;
}

template <class Row>
Result<> deliver(const StoreLayout& store, ExternalSorter& sorter, Manifest& manifest) {
  for (sorter.sort(); !sorter.empty();) {
    const auto uid = static_cast<uid_t>(PendingRows::get_next_directory_id(sorter));
    Result<> result = make_published_directory(store, uid).and_then([&] {
      return StoredTable<Row>(store.get_published_directory(uid)).merge(sorter, replace_rows<Row>);
    });
    if (!result) return result;
    if (sorter.empty() || PendingRows::get_next_directory_id(sorter) != uid)
      manifest.update_directory(store.get_published_directory(uid));
  }
  return sorter.status();
}

}  // namespace

Result<> mark_unpublished(const StoreLayout& store) {
  return create_marker_file(get_marker_path(store));
}

void invalidate_unresolved_logins(const StoreLayout& store) {
  unlink(get_unresolved_logins_path(store).c_str());
}

Publisher::Publisher(const StoreLayout& store)
    : store_(store), is_shared_(store.is_shared()), pending_(store.history()) {}

Result<> Publisher::begin() {
  if (!is_shared_) return {};
  constexpr std::ptrdiff_t kMaxLookupCount = 1000;  // Each may query a directory server.
  const auto text = read_file(get_unresolved_logins_path(store_));
  if (text && !text->empty()) {
    for (const std::string_view login : split(*text, '\n')) unresolved_logins_.emplace_back(login);
  }
  const auto unchecked =
      std::ranges::next(unresolved_logins_.begin(), kMaxLookupCount, unresolved_logins_.end());
  has_new_account_ = std::any_of(unresolved_logins_.begin(), unchecked,
                                 [&](const std::string& login) { return find_uid(login); });
  std::ranges::rotate(unresolved_logins_, unchecked);
  is_stale_ = !text || has_new_account_ || access(get_marker_path(store_).c_str(), F_OK) == 0;
  return mark_unpublished(store_);
}

std::optional<uid_t> Publisher::find_uid(const std::string& user) {
  const auto [entry, is_new] = uids_.try_emplace(user);
  if (is_new) entry->second = find_user_id(user);
  return entry->second;
}

Result<> Publisher::finish(Manifest& manifest) {
  if (!is_shared_) return {};
  Result<> result;
  if (is_stale_) {
    const auto on_row = [this](const auto& row) { add(row); };
    result = StoredTable<MeasurementRow>(store_.history()).scan({}, on_row);
    if (result) result = StoredTable<JobRow>(store_.history()).scan({}, on_row);
  }
  if (result) result = deliver<MeasurementRow>(store_, pending_.measurements, manifest);
  if (result) result = deliver<JobRow>(store_, pending_.jobs, manifest);
  if (result) result = save_unresolved_logins();
  if (result) result = manifest.save();
  if (result) unlink(get_marker_path(store_).c_str());
  return result;
}

Result<> Publisher::save_unresolved_logins() {
  if (is_stale_) unresolved_logins_.clear();  // uids_ has every login.
  const std::set known_logins(std::from_range, unresolved_logins_);
  for (const auto& [login, uid] : uids_) {
    if (!uid && !login.empty() && !login.contains('\n') && !known_logins.contains(login))
      unresolved_logins_.push_back(login);
  }
  const std::string text = join(unresolved_logins_, "\n");
  const Path file = get_unresolved_logins_path(store_);
  return read_file(file) == text ? Result<>() : replace_file(file, text, 0600, Sync::to_disk);
}

}  // namespace jobfit
