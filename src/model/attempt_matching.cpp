#include "model/attempt_matching.hpp"

#include "model/job_id.hpp"

namespace jobfit {
namespace {

using namespace std::chrono_literals;

// The largest expected difference between the clocks of a node and its scheduler.
constexpr Seconds kClockTolerance = 30s;
constexpr Seconds kEstimatedTimeTolerance = 2min;

// Measurements with one job ID and this long a gap belong to different jobs.
constexpr Seconds kIdReuseInterval = std::chrono::days(7);

bool are_names_compatible(const std::string& a, const std::string& b) {
  return are_compatible(a, b) || is_truncation_of(a, b) || is_truncation_of(b, a);
}

// Whether the start times are one local time that was parsed in two time zones.
bool differ_by_time_zone(const JobAttempt& a, const JobAttempt& b) {
  return a.assumed_offset && b.assumed_offset && a.start != b.start &&
         *a.start + *a.assumed_offset == *b.start + *b.assumed_offset &&
         (!has_ended(a) || !has_ended(b) || are_compatible(a.elapsed, b.elapsed));
}

bool overlap_in_time(const JobAttempt& a, const JobAttempt& b) {
  if ((a.times_estimated || b.times_estimated) && a.end && b.end) {
    return abs(*a.end - *b.end) <= kEstimatedTimeTolerance;
  }
  if (a.start && b.start) {
    return a.start == b.start || differ_by_time_zone(a, b) ||
           *std::min(get_last_seen(a), get_last_seen(b)) - *std::max(a.start, b.start) > 1s;
  }
  if (a.end && b.end) {
    // A kill message has only an end time, which precedes that of the accounting record.
    const bool ends_before_start = std::min(a.end, b.end) < std::max(a.start, b.start);
    return abs(*a.end - *b.end) <= (ends_before_start ? 1s : kClockTolerance);
  }
  if (!are_compatible(a.submit, b.submit)) return false;
  const bool is_comparable = a.elapsed && b.elapsed && has_ended(a) && has_ended(b);
  return !is_comparable || abs(*a.elapsed - *b.elapsed) <= 1s;
}

// How far the midpoint of `measurement` is outside the run time of `job`.
Seconds compute_time_distance(const JobAttempt& job, const Measurement& measurement) {
  const auto midpoint = measurement.start + measurement.elapsed / 2;
  const Seconds before_start = job.start ? Seconds(*job.start - midpoint) : 0s;
  const bool is_end_known = has_ended(job) && (job.end || (job.start && job.elapsed));
  const Seconds after_end = is_end_known ? Seconds(midpoint - *get_last_seen(job)) : 0s;
  return std::max({before_start, after_end, Seconds()});
}

// Whether `next` belongs to the attempt of `group`, where no record describes that attempt. A
// requeued job has a new deadline. Outside a job a launch may have no name, but has no rank twice.
bool continues_attempt(std::span<const Measurement> group, const Measurement& next) {
  const auto has_same_rank = [&](const Measurement& earlier) {
    return earlier.rank && next.rank && earlier.rank->index == next.rank->index;
  };
  if (!next.job && std::ranges::any_of(group, has_same_rank)) return false;
  const Measurement& previous = group.back();
  const Seconds gap = next.start - previous.end();
  return is_same_job(make_launch_attempt(previous), make_launch_attempt(next)) &&
         previous.user == next.user && gap < kIdReuseInterval &&
         (gap < 0s || are_compatible(previous.job.and_then(&JobContext::deadline),
                                     next.job.and_then(&JobContext::deadline)));
}

}  // namespace

bool is_truncation_of(std::string_view truncated, std::string_view full) {
  return truncated.ends_with('+') && full.starts_with(truncated.substr(0, truncated.size() - 1));
}

bool has_ended(const JobAttempt& job) {
  return job.state != State::running && job.state != State::pending;
}

std::optional<Timestamp> get_last_seen(const JobAttempt& job) {
  if (job.end) return job.end;
  if (!job.start) return job.submit;
  return *job.start + round<std::chrono::seconds>(std::min(job.elapsed.value_or(0s), Seconds(1e9)));
}

bool is_same_job(const JobAttempt& a, const JobAttempt& b) {
  return strip_server_suffix(a.id) == strip_server_suffix(b.id) &&
         are_compatible(a.scheduler.transform(get_scheduler_family),
                        b.scheduler.transform(get_scheduler_family)) &&
         are_names_compatible(a.cluster, b.cluster) && are_names_compatible(a.user, b.user);
}

bool is_same_attempt(const JobAttempt& a, const JobAttempt& b) {
  if (a.scheduler || b.scheduler) {
    return overlap_in_time(a, b) && is_same_job(a, b) &&
           ((a.scheduler && b.scheduler) || are_compatible(a.name, b.name));
  }
  // The IDs of a trace are row numbers, which every other trace has too.
  return (are_compatible(a.start, b.start) || differ_by_time_zone(a, b)) && a.name == b.name &&
         is_same_job(a, b) &&
         ((a.start && b.start) ||
          (are_compatible(a.elapsed, b.elapsed) && a.reported_peak == b.reported_peak));
}

std::optional<size_t> match_attempt(std::span<const JobAttempt* const> attempts,
                                    const Measurement& measurement, OwnerPolicy owner_policy) {
  JobAttempt measured_job = make_launch_attempt(measurement);
  measured_job.user.clear();
  std::optional<size_t> best_index;
  Seconds best_distance = Seconds::max();
  for (const auto& [index, job] : std::views::enumerate(attempts)) {
    if (!job->scheduler || job->state == State::pending || !is_same_job(*job, measured_job))
      continue;
    if (owner_policy == OwnerPolicy::must_match && job->user != measurement.user) continue;
    const Seconds distance = compute_time_distance(*job, measurement);
    if (distance > (job->times_estimated ? kEstimatedTimeTolerance : kClockTolerance)) continue;
    // The later attempt wins a tie.
    if (distance < best_distance ||
        (distance == best_distance && job->start >= attempts[*best_index]->start)) {
      best_index = index;
      best_distance = distance;
    }
  }
  return best_index;
}

std::vector<std::vector<Measurement>> group_by_attempt(std::span<const JobAttempt* const> attempts,
                                                       std::vector<Measurement> measurements,
                                                       OwnerPolicy owner_policy) {
  std::ranges::stable_sort(measurements, {}, &Measurement::start);
  std::vector<std::vector<Measurement>> groups(attempts.size());
  for (Measurement& measurement : measurements) {
    std::optional<size_t> index = match_attempt(attempts, measurement, owner_policy);
    for (size_t i = attempts.size(); !index && i < groups.size(); ++i) {
      if (continues_attempt(groups[i], measurement)) index = i;
    }
    (index ? groups[*index] : groups.emplace_back()).push_back(std::move(measurement));
  }
  return groups;
}

}  // namespace jobfit
