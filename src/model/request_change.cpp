#include "model/request_change.hpp"

#include <ranges>

#include "base/format.hpp"
#include "base/string_scanning.hpp"
#include "model/array_id.hpp"
#include "model/attempt_matching.hpp"
#include "model/request_tolerance.hpp"

namespace jobfit {
namespace {

// The largest expected difference between this host's clock and the scheduler's.
constexpr std::chrono::minutes kClockTolerance{1};

bool may_apply_to(const RequestChange& change, const JobAttempt& job) {
  if (!are_compatible(change.user, job.user) || !are_compatible(change.cluster, job.cluster) ||
      job.scheduler.transform(get_scheduler_family) != get_scheduler_family(change.scheduler) ||
      !covers_job(change, job.id))
    return false;
  if (change.kind == ChangeKind::shrink) {
    return job.start && change.time >= *job.start &&
           (!job.end || change.time <= *job.end + kClockTolerance);
  }
  return !job.start ||
         (change.time <= *job.start + kClockTolerance && job.start > change.killed_start);
}

}  // namespace

bool is_same_request(std::optional<Bytes> a, std::optional<Bytes> b) {
  return a && b && std::max(*a, *b) <= std::min(*a, *b) * kMaxSameRequestRatio;
}

bool covers_job(const RequestChange& change, std::string_view id) {
  const std::string_view number = get_leading_digits(id);
  const auto index = get_first_index(id);
  return !number.empty() && std::ranges::any_of(change.ids, [&](std::string_view changed_id) {
    if (get_leading_digits(changed_id) != number) return false;
    const std::string_view index_list = get_index_list(changed_id);
    return index_list.empty() || (index && contains_index(index_list, *index));
  });
}

std::vector<const RequestChange*> find_applied_changes(std::span<const RequestChange> changes,
                                                       const JobAttempt& job) {
  std::vector<const RequestChange*> applied;
  auto request = coalesce_values(job.memory.request, job.memory.limit);
  for (const RequestChange& change : changes | std::views::reverse) {
    // The record of a job that shrank may have either size.
    const bool is_confirmed =
        is_same_request(change.request, request) ||
        (change.kind == ChangeKind::shrink && is_same_request(change.previous_request, request));
    if (!is_confirmed || !may_apply_to(change, job)) continue;
    applied.push_back(&change);
    request = change.previous_request;
  }
  std::ranges::reverse(applied);
  return applied;
}

std::string describe_change(const RequestChange& change) {
  const std::string time = format_local_time(change.time);
  const std::string sizes = fmt("from {} to {}", change.previous_request, change.request);
  std::string text;
  if (change.kind == ChangeKind::resize) {
    text = fmt("At {}, jobfit changed its request {}", time, sizes);
  } else if (change.kind == ChangeKind::shrink) {
    text = fmt("At {}, jobfit lowered its reservation {}", time, sizes);
  } else {
    text = fmt("At {}, jobfit requeued it, and {}", time,
               change.request == change.previous_request ? "kept its request"
                                                         : "changed its request " + sizes);
  }
  return fmt("{}{}. {}", text, change.limit ? fmt(", with a limit of {}", *change.limit) : "",
             change.reason);
}

}  // namespace jobfit
