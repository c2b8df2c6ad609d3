#include "analysis/verdict/host_evidence.hpp"

#include <ranges>

#include "base/text.hpp"
#include "model/attempt_matching.hpp"
#include "model/host_names.hpp"
#include "model/job_id.hpp"
#include "schedulers/backend.hpp"

namespace jobfit {
namespace {

constexpr size_t kMaxNeighborCount = 100;
constexpr std::chrono::seconds kClockTolerance{30};

std::string_view get_short_host_name(std::string_view name) { return consume_until(name, '.'); }

// Slurm 26.05 names a job's cgroup without the job ID, but the path still identifies the scheduler.
bool may_have_run_on_host(const JobAttempt& job, const OomKill& kill) {
  if (kill.host.empty()) return true;
  if (job.hosts.empty()) {
    const auto cgroup = find_job_cgroup(kill.cgroup);
    return cgroup && cgroup->scheduler == job.scheduler;
  }
  return std::ranges::contains(expand_hosts(job.hosts), get_short_host_name(kill.host),
                               get_short_host_name);
}

}  // namespace

NeighborIndex::NeighborIndex(std::span<const JobAttempt* const> jobs) {
  for (const JobAttempt* job : jobs) {
    if (job->start && !job->hosts.empty())
      entries_by_host_[job->hosts].emplace_back(job->end.value_or(Timestamp::max()), job);
  }
  for (std::vector<Entry>& entries : entries_by_host_ | std::views::values)
    std::ranges::stable_sort(entries, {}, &Entry::end);
}

std::vector<const JobAttempt*> NeighborIndex::find_neighbors(const JobAttempt& job) const {
  std::vector<const JobAttempt*> neighbors;
  const auto host = entries_by_host_.find(job.hosts);
  if (!job.end || host == entries_by_host_.end()) return neighbors;
  const std::ranges::subrange later(
      std::ranges::lower_bound(host->second, *job.end - kClockTolerance, {}, &Entry::end),
      host->second.end());
  for (const auto& [end, other] : later | std::views::take(kMaxNeighborCount)) {
    if (other->start <= job.end && !is_same_attempt(*other, job)) neighbors.push_back(other);
  }
  return neighbors;
}

const OomKill* find_oom_kill(const JobRecord& record, std::span<const OomKill> kills) {
  const JobAttempt& job = record.job;
  const bool is_killed =
      job.exit_code == 137 || job.exit_code == 9 || job.state == State::out_of_memory;
  const OomKill* candidate = nullptr;
  for (const OomKill& kill : kills) {
    if (!kill.job_id.empty()) {
      // Univa names the cgroup of a non-array job as task 1.
      const bool has_same_id = matches_job_id(kill.job_id, job.id) ||
                               kill.job_id == job.id + ".1" ||
                               kill.job_id == record.evidence.raw_id;
      // IDs are reused, and a requeued job keeps its ID. A log's time zone may be unknown.
      const bool is_during_job = !kill.time || !job.start || !job.end ||
                                 (kill.time >= *job.start - std::chrono::days(1) &&
                                  kill.time <= *job.end + std::chrono::days(1));
      if (has_same_id && is_during_job &&
          (job.state != State::completed || !job.end || !kill.time || kill.time <= job.end))
        return &kill;
    } else if (is_killed && kill.time && job.end && abs(*kill.time - *job.end) <= kClockTolerance) {
      if (may_have_run_on_host(job, kill)) candidate = &kill;
    }
  }
  return candidate;
}

JobRecord make_victim_record(const OomKill& kill) {
  return {.job = {.id = kill.job_id,
                  .name = kill.victim.name,
                  .hosts = kill.host,
                  .end = kill.time,
                  .memory = {.limit = kill.limit},
                  .exit_code = 137},
          .origin = kill.origin};
}

}  // namespace jobfit
