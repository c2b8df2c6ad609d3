#include "services/resize/dependents.hpp"

#include <ranges>

#include "base/string_scanning.hpp"
#include "model/array_id.hpp"

namespace jobfit {
namespace {

// Absent if an element failed and has left the queue, since a dependency could not name it.
std::optional<std::set<std::string>> find_incomplete_ids(std::string_view number,
                                                         std::span<const QueuedJob> jobs,
                                                         const SiblingsById& siblings,
                                                         const RerunIds& rerun_ids) {
  std::set<std::string> listed_ids;
  std::set<std::string> ids;
  for (const QueuedJob& job : jobs) {
    if (get_leading_digits(job.id) != number) continue;
    // Waiting elements that were cancelled together have no index.
    if (!job.is_array) return std::nullopt;
    listed_ids.insert(job.id);
    if (job.is_completed) continue;
    for (const std::int64_t index : expand_indexes(get_index_list(job.id)))
      ids.insert(fmt("{}_{}", number, index));
  }
  bool has_record = false;
  for (const auto& [id, sibling] : siblings) {
    if (get_leading_digits(id) != number) continue;
    has_record = true;
    if (sibling.attempt.job.state == State::completed || listed_ids.contains(id) ||
        ids.contains(id))
      continue;
    if (!rerun_ids.contains(id)) return std::nullopt;
    ids.insert(id);
  }
  return has_record ? std::optional(ids) : std::nullopt;
}

}  // namespace

std::vector<DependencyChange> plan_dependency_changes(
    const QueueQuery& query, std::span<const QueuedJob> jobs, const SiblingsById& siblings,
    RerunIds rerun_ids, const std::set<std::string>& deferred_numbers) {
  DependencyUpdate update{std::move(rerun_ids)};
  std::set<std::string> numbers;
  for (const std::string& id : update.rerun_ids | std::views::keys) {
    if (get_first_index(id)) numbers.emplace(get_leading_digits(id));
  }
  for (const std::string& number : numbers) {
    if (deferred_numbers.contains(number)) continue;
    if (auto ids = find_incomplete_ids(number, jobs, siblings, update.rerun_ids))
      update.incomplete_ids.emplace(number, std::move(*ids));
  }
  std::vector<DependencyChange> changes;
  for (const QueuedJob& job : jobs) {
    if (job.phase != JobPhase::pending || job.dependency.empty()) continue;
    const auto options = get_job_control(query.scheduler)
                             .rewrite_dependency({job.id, job.dependency, job.is_blocked}, update);
    if (options.empty()) continue;
    changes.emplace_back(job.id, make_update_commands({query.scheduler, {job.id}, query.cluster},
                                                      options, JobPhase::pending));
  }
  return changes;
}

}  // namespace jobfit
