#pragma once

// A change that jobfit made to the memory request of jobs after their submission.

#include <span>
#include <string>
#include <vector>

#include "model/job_attempt.hpp"

namespace jobfit {

enum class ChangeKind {
  resize,   // Of a waiting job.
  requeue,  // After a memory kill, or after the guard ended a job within its owner's request.
  shrink,   // Of a running job's reservation.
};
constexpr auto get_enum_names(ChangeKind) { return std::array{"resize", "requeue", "shrink"}; }

// Sizes are totals for each job.
struct RequestChange {
  Timestamp time;  // Just before the first scheduler command.
  ChangeKind kind{};
  Scheduler scheduler{};
  std::string cluster;
  std::string user;
  std::vector<std::string> ids;           // Jobs, array elements, or ranges such as 12_[3-9].
  std::optional<Bytes> original_request;  // The owner's.
  Bytes previous_request;
  Bytes request;
  std::optional<Bytes> limit;             // If it differs from `request`.
  std::optional<Timestamp> killed_start;  // For a requeue: the latest start of a killed attempt.
  std::string reason;                     // Sentences.
  std::optional<Bytes> original_limit;    // If it differs from `original_request`.
};

// Whether two totals are equal, apart from the rounding of a size for each core or node.
bool is_same_request(std::optional<Bytes> a, std::optional<Bytes> b);

// Whether `id` is one of `change.ids`, or an element of one.
bool covers_job(const RequestChange& change, std::string_view id);

// The changes that led to the request of `job`, oldest first. `changes` is sorted by time. A change
// counts only if the job's record confirms it, since a job may start just before its change.
std::vector<const RequestChange*> find_applied_changes(std::span<const RequestChange> changes,
                                                       const JobAttempt& job);

// Sentences with the time, both sizes and the reason.
std::string describe_change(const RequestChange& change);

}  // namespace jobfit
