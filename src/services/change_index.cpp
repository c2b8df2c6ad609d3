#include "services/change_index.hpp"

#include <unistd.h>

#include <set>

#include "base/host.hpp"
#include "base/string_scanning.hpp"
#include "store/spool/change_log.hpp"

namespace jobfit {

// Each job's copy has only its own IDs, since one change can name many jobs.
void ChangesByJob::add_change(const RequestChange& change) {
  std::map<std::string_view, std::vector<std::string>> ids_by_number;
  for (const std::string& id : change.ids) ids_by_number[get_leading_digits(id)].push_back(id);
  RequestChange copy = change;
  for (auto& [number, ids] : ids_by_number) {
    copy.ids = std::move(ids);
    changes_by_number_[std::string(number)].push_back(copy);
  }
}

std::span<const RequestChange> ChangesByJob::get_changes(std::string_view id) const {
  if (changes_by_number_.empty()) return {};
  const auto found = changes_by_number_.find(get_leading_digits(id));
  return found == changes_by_number_.end() ? std::span<const RequestChange>() : found->second;
}

std::vector<const RequestChange*> ChangesByJob::find_covering_changes(std::string_view id) const {
  std::vector<const RequestChange*> changes;
  for (const RequestChange& change : get_changes(id)) {
    if (covers_job(change, id)) changes.push_back(&change);
  }
  return changes;
}

// A personal store has only one log.
ChangeIndex::ChangeIndex(Path store)
    : store_{std::move(store)},
      may_have_changes_(store_.is_shared() ||
                        ChangeLog({store_.root, geteuid()}).get_modification_time()) {}

std::vector<const RequestChange*> ChangeIndex::find_changes(const JobAttempt& job) {
  if (!job.scheduler || !may_have_changes_) return {};
  const auto [entry, is_new] = changes_by_user_.try_emplace(job.user);
  if (is_new) {
    // Root writes to the owner's spool. An operator can write only to their own.
    const uid_t owner = store_.is_shared() ? find_user_id(job.user).value_or(geteuid()) : geteuid();
    for (const uid_t uid : std::set{owner, geteuid()}) {
      for (const RequestChange& change : ChangeLog({store_.root, uid}).read_changes(job.user)) {
        if (job.user.empty() || change.user == job.user) entry->second.add_change(change);
      }
    }
  }
  return find_applied_changes(entry->second.get_changes(job.id), job);
}

void ChangeIndex::set_original_request(JobAttempt& job) {
  if (job.memory.original_request) return;
  if (const auto changes = find_changes(job); !changes.empty())
    job.memory.original_request = changes.front()->original_request;
}

}  // namespace jobfit
