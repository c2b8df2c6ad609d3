#include "analysis/verdict/related_runs.hpp"

#include "model/attempt_matching.hpp"
#include "model/job_id.hpp"
#include "model/name_pattern.hpp"
#include "model/usage.hpp"

namespace jobfit {
namespace {

constexpr size_t kMaxRelatedRunCount = 20;

// Two sources may give one attempt slightly different end times.
constexpr std::chrono::seconds kEndTimeTolerance{30};

std::string make_key(const JobAttempt& job) { return job.user + '\0' + job.name; }

}  // namespace

RelatedRunIndex::Run RelatedRunIndex::make_run(const JobAttempt& job) {
  return {.time = get_last_seen(job).value_or(Timestamp()),
          .reserved = job.memory.get_entitlement(),
          .completed_peak = job.state == State::completed ? select_peak_bytes(job) : std::nullopt,
          .scope_hashes = {hash_feature(job.cluster), hash_feature(job.account),
                           hash_feature(job.group)},
          .id_hash = hash_feature(strip_server_suffix(job.id)),
          .is_killed = job.state == State::out_of_memory};
}

void RelatedRunIndex::add_job(const JobAttempt& job) {
  const Run run = make_run(job);
  if (job.name.empty() || (!run.completed_peak && !run.is_killed)) return;
  RunList& entry = runs_by_user_and_name_[make_key(job)];
  entry.runs.push_back(run);
  entry.is_sorted = false;
}

std::vector<const RelatedRunIndex::Run*> RelatedRunIndex::find_nearest_runs(
    std::span<const Run> sorted_runs, const Run& target) {
  std::vector<const Run*> nearest{&target};
  auto later = std::ranges::lower_bound(sorted_runs, target.time, {}, &Run::time);
  auto earlier = std::make_reverse_iterator(later);
  while (nearest.size() <= kMaxRelatedRunCount) {
    const bool has_earlier = earlier != sorted_runs.rend();
    if (!has_earlier && later == sorted_runs.end()) break;
    const bool is_earlier_nearer =
        has_earlier &&
        (later == sorted_runs.end() || target.time - earlier->time <= later->time - target.time);
    const Run& run = is_earlier_nearer ? *earlier++ : *later++;
    if (abs(run.time - target.time) > kRelatedRunWindow) break;
    const auto is_duplicate = [&](const Run* other) {
      return other->id_hash == run.id_hash && abs(other->time - run.time) <= kEndTimeTolerance;
    };
    if (std::ranges::equal(run.scope_hashes, target.scope_hashes, are_compatible<std::uint32_t>) &&
        std::ranges::none_of(nearest, is_duplicate)) {
      nearest.push_back(&run);
    }
  }
  nearest.erase(nearest.begin());
  return nearest;
}

void RelatedRunIndex::annotate_record(JobRecord& record) {
  auto& [runs, is_sorted] = runs_by_user_and_name_[make_key(record.job)];
  if (!std::exchange(is_sorted, true)) {
    std::ranges::sort(runs, {}, [](const Run& run) { return std::pair(run.time, run.id_hash); });
  }
  const Run target = make_run(record.job);
  std::optional<Bytes> max_peak;
  int completed_count = 0;
  int killed_count = 0;
  for (const Run* run : find_nearest_runs(runs, target)) {
    max_peak = std::max(max_peak, run->completed_peak);
    killed_count += run->is_killed ? 1 : 0;
    completed_count += run->completed_peak && run->reserved <= target.reserved ? 1 : 0;
  }
  const bool is_mostly_completed = completed_count > killed_count;
  record.evidence.completed_rerun_count =
      is_mostly_completed ? std::optional(completed_count) : std::nullopt;
  record.evidence.completed_rerun_peak = is_mostly_completed ? max_peak : std::nullopt;
}

}  // namespace jobfit
